#include "update_in_place.h"

#include <c10/core/InferenceMode.h>
#include <c10/util/SmallVector.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <utility>
#include <vector>

#include "all_overloads.h"
#include "errors.h"
#include "fused_function.h"
#include "runner.h"
#include "tensors.h"
#include "watch.h"

namespace gemops::adapter {
namespace {

// A fused function needs a temporary for a result that is less aligned.
constexpr uintptr_t kResultAlignment = 16;

struct Update {
  std::shared_ptr<gemops_function> function;
  // The overloads of the ops that the function has fused.
  std::vector<const Overload*> overloads;
};

// Each combination of an optimizer's options has one text, so all are kept.
const Update& UpdateFor(const std::string& text) {
  static auto& known = *new std::unordered_map<std::string, Update>;
  {
    const std::lock_guard lock(StateMutex());
    const auto found = known.find(text);
    if (found != known.end()) return found->second;
  }
  Update update = {FunctionFor(text)};
  for (const Overload* overload : Overloads()) {
    if (text.find(c10::str('\n', overload->op(), ' ')) != std::string::npos) {
      update.overloads.push_back(overload);
    }
  }
  const std::lock_guard lock(StateMutex());
  return known.try_emplace(text, std::move(update)).first->second;
}

// Whether it is a dense CPU tensor of floats that may be written, and for which
// PyTorch would do nothing but run the kernels.
bool IsPlainRun(const c10::IValue& value) {
  if (!value.isTensor()) return false;
  const at::Tensor& tensor = value.toTensor();
  return IsPlain(tensor.key_set()) && tensor.is_cpu() &&
         tensor.is_floating_point() && tensor.is_non_overlapping_and_dense() &&
         !tensor._fw_grad(/*level=*/0).defined() &&
         (!tensor.is_inference() || c10::InferenceMode::is_enabled());
}

// Whether the same position in memory has the same index in both.
bool HaveOneLayout(const at::Tensor& a, const at::Tensor& b) {
  return a.dtype() == b.dtype() && a.sizes() == b.sizes() &&
         ((a.is_contiguous() && b.is_contiguous()) ||
          a.strides() == b.strides());
}

// Whether a result can be written straight to `views[index]`, without changing
// another of the vectors. Each has `bytes`.
bool CanReplace(c10::ArrayRef<DLTensor> views, size_t index, int64_t bytes) {
  const auto address = reinterpret_cast<intptr_t>(views[index].data);
  const auto meets = [&](const DLTensor& other) {
    return &other != &views[index] &&
           std::abs(reinterpret_cast<intptr_t>(other.data) - address) < bytes;
  };
  return address % kResultAlignment == 0 && std::ranges::none_of(views, meets);
}

}  // namespace

bool UpdateInPlace(const std::string& text, c10::ArrayRef<c10::IValue> tensors,
                   c10::ArrayRef<c10::IValue> numbers,
                   c10::ArrayRef<c10::IValue> written) {
  const Update& update = UpdateFor(text);
  const auto suits = [&](const c10::IValue& each) {
    return IsPlainRun(each) &&
           HaveOneLayout(each.toTensor(), tensors[0].toTensor());
  };
  if (watch == Watch::kVerify || !DispatchesPlainly() ||
      !std::ranges::all_of(update.overloads, &Overload::is_taken_over) ||
      !std::ranges::all_of(tensors, suits)) {
    return false;
  }

  // This gives a copy-on-write tensor memory of its own, at another address.
  for (const c10::IValue& index : written) {
    tensors.at(index.toInt()).toTensor().mutable_data_ptr();
  }
  // As vectors, tensors of every shape share one plan.
  const at::Tensor& first = tensors.at(0).toTensor();
  int64_t length = first.numel();
  int64_t stride = 1;
  c10::SmallVector<DLTensor, 8> views(tensors.size());
  c10::SmallVector<gemops_arg, 16> args;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const c10::TensorImpl* tensor = tensors[i].unsafeToTensorImpl();
    Describe(tensor, tensor->data(), views[i]);
    views[i].ndim = 1;
    views[i].shape = &length;
    views[i].strides = &stride;
    args.push_back(gemops_tensor(&views[i]));
  }
  for (const c10::IValue& number : numbers) {
    args.push_back(number.isInt() ? gemops_int(number.toInt())
                                  : gemops_real(number.toDouble()));
  }
  c10::SmallVector<DLTensor, 8> results;
  for (const c10::IValue& index : written) {
    if (!CanReplace(views, index.toInt(), first.nbytes())) return false;
    results.push_back(views[index.toInt()]);
  }

  const auto run = [&] {
    const ProfilerRange range(kFusedProfilerName);
    const gemops_status status = gemops_call_into(
        update.function.get(), CurrentStream(first.device()), args.data(),
        args.size(), results.data(), results.size());
    if (status != GEMOPS_OK) ThrowUnlessPyTorchShouldTry(status);
    return status == GEMOPS_OK;
  };
  if (!(watch == Watch::kOff ? run() : RunReported(first.device(), run))) {
    return false;
  }
  for (const c10::IValue& index : written) {
    tensors[index.toInt()].unsafeToTensorImpl()->bump_version();
  }
  return true;
}

}  // namespace gemops::adapter
