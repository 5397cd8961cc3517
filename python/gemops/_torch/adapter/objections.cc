#include "objections.h"

#include <ATen/Context.h>
#include <c10/core/DefaultDtype.h>
#include <c10/util/accumulate.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string_view>

#include "tensors.h"

namespace gemops::adapter {
namespace {

constexpr int64_t kLeastPlanes = 8;
constexpr int64_t kLongRow = 192;
constexpr int64_t kLongErfinv = 1024;
constexpr int64_t kManyInts = 1 << 14;
constexpr int64_t kManyPixels = 1 << 14;

const DLTensor& TensorIn(const gemops_arg& arg) {
  return *static_cast<const DLTensor*>(arg.data);
}

at::IntArrayRef ListIn(const gemops_arg& arg) {
  return {static_cast<const int64_t*>(arg.data),
          static_cast<size_t>(arg.integer)};
}

DLTensor FirstTensorIn(const gemops_arg& list) {
  const auto& source = *static_cast<const gemops_tensor_source*>(list.data);
  DLTensor first;
  source.describe(source.context, 0, &first);
  return first;
}

// Whether some output's input coordinate is so near a whole number that
// rounding decides which pixel it reads.
bool HasTies(int64_t outputs, double centre, double step) {
  const double scaled = step * 1024;
  if (scaled == std::rint(scaled) && outputs * scaled < 0x1p22) return false;
  for (int64_t output = centre == 0 ? 1 : 0; output < outputs; ++output) {
    const double at = (static_cast<double>(output) + centre) * step;
    if (std::abs(at - std::rint(at)) < at * 0x1p-22) return true;
  }
  return false;
}

// PyTorch has several kernels for each kind of upsampling, and picks one by
// device, layout and size. Where they disagree, a program keeps its own.
const char* OfUpsampling(const Op& op, const gemops_arg* args) {
  const auto [dims, is_backward, is_nearest, is_exact] = op.upsampling;
  const DLTensor& source = TensorIn(args[0]);
  const at::IntArrayRef outputs = ListIn(args[1]);
  const at::IntArrayRef inputs =
      is_backward ? ListIn(args[2]) : SizesOf(source);
  if (std::ssize(outputs) != dims || std::ssize(inputs) != dims + 2) {
    return nullptr;
  }
  // These kernels compute coordinates in another precision than the rest.
  const bool rounds_otherwise = is_nearest && !is_backward &&
                                source.device.device_type == kDLCPU &&
                                (is_exact || source.dtype.bits == 64);
  // gemops's vectors run across planes, and PyTorch's along a row.
  const bool has_few_planes = inputs[0] < kLeastPlanes &&
                              inputs[0] * inputs[1] < kLeastPlanes &&
                              (source.strides[dims + 1] == 1 || dims == 1);
  // gemops keeps the gradient of images, where it is mostly the faster, and of
  // float64, where PyTorch's is inexact.
  const bool keeps_gradient =
      is_backward && (dims == 2 || source.dtype.bits == 64);
  if (!is_nearest && !keeps_gradient && source.device.device_type == kDLCPU &&
      has_few_planes && outputs.back() >= kLongRow) {
    return "PyTorch is faster at blending a few planes on the CPU";
  }
  for (int i = 0; i < dims; ++i) {
    const gemops_arg& scale = args[op.parameter_count - dims + i];
    const double ratio = static_cast<double>(outputs[i]) / inputs[i + 2];
    const double factor =
        scale.kind == GEMOPS_ARG_REAL && scale.real > 0 ? scale.real : ratio;
    if (factor != ratio && (ratio == 1 || (ratio == 2 && is_nearest))) {
      return "PyTorch's kernels differ on a scale that rounds to 1 or 2";
    }
    if (rounds_otherwise && outputs[i] <= INT32_MAX &&
        HasTies(outputs[i], is_exact ? 0.5 : 0, 1 / factor)) {
      return "PyTorch's kernels differ on an output halfway between pixels";
    }
  }
  return nullptr;
}

// PyTorch's CPU kernel adds each gradient at its index without checking it, and
// is deterministic. gemops checks that each index lies in its window, which
// costs more than the addition. A dilated window needs that check: it may lie
// wholly in the padding, and its index is then past the end of its plane.
const char* OfMaxPoolGradient(const Op&, const gemops_arg* args) {
  constexpr int kDilationParameter = 5;
  const DLTensor& input = TensorIn(args[1]);
  return input.device.device_type == kDLCPU &&
                 c10::multiply_integers(SizesOf(input)) >= kManyPixels &&
                 std::ranges::all_of(ListIn(args[kDilationParameter]),
                                     [](int64_t step) { return step == 1; })
             ? "PyTorch is faster at the gradient of max pooling on the CPU"
             : nullptr;
}

// Ints meet a float number in the default dtype, and gemops takes float32.
const char* OfSearch(const Op&, const gemops_arg* args) {
  const bool has_real =
      args[0].kind == GEMOPS_ARG_REAL || args[1].kind == GEMOPS_ARG_REAL;
  return has_real && c10::get_default_dtype_as_scalartype() != at::kFloat
             ? "a number may have the default dtype, which is not float32"
             : nullptr;
}

// Whether `list` has many tensors on a GPU, going by a first one that is small
// and for which `needs_own_launch` holds.
bool TakesManyLaunches(const gemops_arg& list,
                       bool (*needs_own_launch)(const DLTensor&)) {
  constexpr int64_t kMany = 4;
  constexpr int64_t kSmall = 1 << 20;
  if (list.integer < kMany) return false;
  const DLTensor first = FirstTensorIn(list);
  return first.device.device_type != kDLCPU &&
         c10::multiply_integers(SizesOf(first)) < kSmall &&
         needs_own_launch(first);
}

// gemops joins in one launch what is a matrix in the result's order. That is
// seldom so if three or four dims are neither in order nor channels-last.
const char* OfJoining(const Op&, const gemops_arg* args) {
  const auto is_permuted = [](const DLTensor& input) {
    const int64_t* const strides = input.strides;
    const int last = input.ndim - 1;
    return (last == 2 || (last == 3 && strides[1] != 1)) &&
           input.shape[last] > 1 && input.shape[last - 1] > 1 &&
           strides[last] > strides[last - 1] && strides[last - 1] > 0;
  };
  return TakesManyLaunches(args[0], is_permuted)
             ? "PyTorch is faster at joining many small, permuted tensors"
             : nullptr;
}

const char* OfMaxima(const Op&, const gemops_arg* args) {
  const auto has_ints = [](const DLTensor& input) {
    return !c10::isFloatingType(ToScalarType(input.dtype));
  };
  return TakesManyLaunches(args[0], has_ints)
             ? "PyTorch is faster at the maxima of many small tensors of ints"
             : nullptr;
}

const char* OfErfinv(const Op&, const gemops_arg* args) {
  if (args[0].kind != GEMOPS_ARG_TENSOR) return nullptr;
  const DLTensor& input = TensorIn(args[0]);
  return input.device.device_type == kDLCPU && input.dtype.code == kDLFloat &&
                 input.dtype.bits >= 32 &&
                 c10::multiply_integers(SizesOf(input)) >= kLongErfinv &&
                 at::hasMKL()
             ? "PyTorch is faster at erfinv with MKL"
             : nullptr;
}

// gemops reads the input, though the answer does not depend on it.
const char* OfInfinities(const Op&, const gemops_arg* args) {
  if (args[0].kind != GEMOPS_ARG_TENSOR) return nullptr;
  const DLTensor& input = TensorIn(args[0]);
  return !c10::isFloatingType(ToScalarType(input.dtype)) &&
                 c10::multiply_integers(SizesOf(input)) >= kManyInts
             ? "PyTorch is faster at finding that no int is infinite"
             : nullptr;
}

// gemops sorts the terms, so that their sums repeat, and PyTorch adds them with
// atomics. It has no such kernel for bfloat16.
const char* OfBagGradient(const Op&, const gemops_arg* args) {
  constexpr int kModeParameter = 7;
  constexpr int64_t kMax = 2;
  const DLTensor& grad = TensorIn(args[0]);
  return grad.device.device_type != kDLCPU &&
                 args[kModeParameter].integer == kMax &&
                 grad.dtype.code != kDLBfloat &&
                 !at::globalContext().deterministicAlgorithms()
             ? "PyTorch is faster at the gradient of a bag's maxima on a GPU"
             : nullptr;
}

}  // namespace

void SetObjection(Op& op) {
  const std::string_view name = op.name;
  const auto has = [&](std::string_view part) {
    return name.find(part) != name.npos;
  };
  if (has("upsample_")) {
    op.objection = OfUpsampling;
    op.upsampling = {has("2d") ? 2 : 1, has("_backward"), has("nearest"),
                     has("exact")};
  } else if (name == "max_pool2d_with_indices_backward") {
    op.objection = OfMaxPoolGradient;
  } else if (name == "searchsorted" || name == "bucketize" || name == "isin") {
    op.objection = OfSearch;
  } else if (name == "cat" || name == "stack") {
    op.objection = OfJoining;
  } else if (name == "_foreach_max") {
    op.objection = OfMaxima;
  } else if (name == "erfinv") {
    op.objection = OfErfinv;
  } else if (name == "isinf" || name == "isposinf" || name == "isneginf") {
    op.objection = OfInfinities;
  } else if (name == "_embedding_bag_dense_backward") {
    op.objection = OfBagGradient;
  }
}

}  // namespace gemops::adapter
