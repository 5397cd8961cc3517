#include "signature.h"

#include <ATen/Context.h>
#include <c10/core/DefaultDtype.h>
#include <c10/core/GradMode.h>
#include <c10/core/InferenceMode.h>

#include <bit>
#include <cstring>
#include <functional>
#include <string_view>

#include "tensors.h"

namespace gemops::adapter {
namespace {

// Each input's words begin with one of these.
enum InputKind : int64_t { kAbsent, kBool, kInt, kReal, kOnCpu, kOnGpu };

template <class... Words>
void Append(Signature& signature, Words... words) {
  (signature.push_back(static_cast<int64_t>(words)), ...);
}

// Dynamo checks only some of these, and none before a backward pass.
void AppendSettings(Signature& signature) {
  at::Context& context = at::globalContext();
  Append(
      signature,
      context.float32Precision(at::Float32Backend::CUDA, at::Float32Op::MATMUL),
      context.float32Precision(at::Float32Backend::CUDA, at::Float32Op::CONV),
      context.allowFP16ReductionCuBLAS(), context.allowBF16ReductionCuBLAS(),
      context.allowFP16AccumulationCuBLAS(), context.blasPreferredBackend(),
      context.userEnabledCuDNN(), context.benchmarkCuDNN(),
      context.deterministicCuDNN(), context.deterministicAlgorithms(),
      context.deterministicAlgorithmsWarnOnly(),
      context.deterministicFillUninitializedMemory(),
      c10::get_default_dtype_as_scalartype(), c10::InferenceMode::is_enabled(),
      c10::GradMode::is_enabled());
}

bool AppendTensor(Signature& signature, const at::Tensor& tensor,
                  c10::Device gpu) {
  if (!IsPlain(tensor.key_set())) return false;
  // FSDP frees a parameter's memory between its uses.
  if (tensor.storage().nbytes() < tensor.itemsize() && tensor.numel() > 0) {
    return false;
  }
  if (tensor.is_cpu()) {
    // A launch reads such a tensor at once, and passes on its value.
    int64_t bits = 0;
    if (tensor.dim() > 0 || tensor.itemsize() > sizeof(bits)) return false;
    std::memcpy(&bits, AddressOf(tensor), tensor.itemsize());
    Append(signature, kOnCpu, tensor.scalar_type(), bits);
    return true;
  }
  Append(signature, kOnGpu, tensor.scalar_type(), tensor.is_inference(),
         AlignmentOf(tensor), tensor.dim());
  for (const at::IntArrayRef words : {tensor.sizes(), tensor.strides()}) {
    signature.insert(signature.end(), words.begin(), words.end());
  }
  return tensor.device() == gpu;
}

}  // namespace

size_t HashSignature::operator()(const Signature& signature) const {
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(signature.data()),
       signature.size() * sizeof(int64_t)});
}

bool Sign(const Stretch& stretch, const Slots& slots, c10::Stream stream,
          Signature& signature) {
  signature.clear();
  Append(signature, stream.id());
  AppendSettings(signature);
  for (const int64_t slot : stretch.inputs) {
    const c10::IValue& input = slots[slot];
    if (input.isTensor() && input.toTensor().defined()) {
      if (!AppendTensor(signature, input.toTensor(), stream.device())) {
        return false;
      }
    } else if (input.isTensor() || input.isNone()) {
      Append(signature, kAbsent);
    } else if (input.isBool()) {
      Append(signature, kBool, input.toBool());
    } else if (input.isInt()) {
      Append(signature, kInt, input.toInt());
    } else if (input.isDouble()) {
      Append(signature, kReal, std::bit_cast<int64_t>(input.toDouble()));
    } else {
      return false;
    }
  }
  return true;
}

}  // namespace gemops::adapter
