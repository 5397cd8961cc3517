// The checks and the inference of a concatenation.

#include "gemops/shape/concatenate.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/overlap.h"
#include "gemops/ops/promote.h"

namespace gemops::shape {
namespace {

std::string InputName(size_t i) { return absl::StrCat("inputs[", i, "]"); }

bool IsSkipped(const View& input) {
  return input.rank() == 1 && input.sizes()[0] == 0;
}

// The dims of a channels_last tensor, innermost first.
DimSpan ChannelsLastOrder(int rank) {
  static constexpr int64_t kImage[] = {1, 3, 2, 0};
  static constexpr int64_t kVolume[] = {1, 4, 3, 2, 0};
  return rank == 4 ? DimSpan(kImage) : DimSpan(kVolume);
}

// Whether the strides rise in that order. Where sizes of 1 leave it open, the
// answer is no, as PyTorch's is.
bool SuggestsChannelsLast(const View& view) {
  if (view.rank() != 4 && view.rank() != 5) return false;
  const auto channel_stride = static_cast<uint64_t>(view.strides()[1]);
  if (channel_stride == 0 || view.numel() == 0) return false;
  uint64_t least = 0;
  for (const int64_t dim : ChannelsLastOrder(view.rank())) {
    const auto stride = static_cast<uint64_t>(view.strides()[dim]);
    if (stride < least || (dim == 0 && least == channel_stride)) return false;
    least = stride * view.sizes()[dim];
  }
  return true;
}

absl::StatusOr<DType> JoinedDType(absl::Span<const View> inputs) {
  DType dtype = DType::kBool;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].rank() == 0) {
      return absl::InvalidArgumentError(
          absl::StrCat(InputName(i), " is 0-dim, so it has no dim to join"));
    }
    dtype = Promote(dtype, inputs[i].dtype());
  }
  return dtype;
}

absl::Status JoinSizes(absl::Span<const View> inputs, const View& first,
                       int dim, Dims& sizes) {
  for (const int64_t size : first.sizes()) sizes.push_back(size);
  int64_t total = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (IsSkipped(inputs[i])) continue;
    if (inputs[i].rank() == first.rank()) sizes[dim] = inputs[i].sizes()[dim];
    if (!std::ranges::equal(inputs[i].sizes(), sizes, std::equal_to<>())) {
      return absl::InvalidArgumentError(
          absl::StrCat(InputName(i), " has sizes ",
                       DimsToString(inputs[i].sizes()), ", which must match ",
                       DimsToString(first.sizes()), " except in dim ", dim));
    }
    if (__builtin_add_overflow(total, sizes[dim], &total)) {
      return absl::InvalidArgumentError(
          absl::StrCat("the sizes along dim ", dim, " overflow int64"));
    }
  }
  sizes[dim] = total;
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckInputs(const Stream& stream, absl::Span<const View> inputs) {
  if (inputs.empty()) return absl::InvalidArgumentError("inputs is empty");
  for (size_t i = 0; i < inputs.size(); ++i) {
    // A name is worth making only for an error.
    if (!CheckView("", inputs[i], stream.device()).ok()) {
      return CheckView(InputName(i), inputs[i], stream.device());
    }
  }
  return absl::OkStatus();
}

Dims JoinedStrides(absl::Span<const View> inputs, DimSpan sizes) {
  return std::ranges::all_of(inputs, SuggestsChannelsLast)
             ? DenseStrides(sizes, ChannelsLastOrder(inputs[0].rank()))
             : RowMajorStrides(sizes);
}

absl::Status Concatenate(const Stream& stream, absl::Span<const View> inputs,
                         int64_t dim, const Output& output) {
  GEMOPS_RETURN_IF_ERROR(CheckInputs(stream, inputs));
  GEMOPS_DECLARE_OR_RETURN(dtype, JoinedDType(inputs));
  const View* first = std::ranges::find_if_not(inputs, IsSkipped);
  if (first == inputs.end()) {
    first = inputs.begin();
    dim = 0;
  }
  GEMOPS_DECLARE_OR_RETURN(axis, WrapDim(dim, first->rank()));
  TensorSpec spec;
  spec.dtype = dtype;
  GEMOPS_RETURN_IF_ERROR(JoinSizes(inputs, *first, axis, spec.sizes));
  spec.strides = JoinedStrides(inputs, spec.sizes);

  GEMOPS_DECLARE_OR_RETURN(out, ResolveOutput("out", output, spec, stream));
  GEMOPS_RETURN_IF_ERROR(CheckKind(dtype, out));
  if (out.numel() == 0) return absl::OkStatus();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (Overlaps(inputs[i], out)) return OverlapError("out", InputName(i));
  }
  return LaunchConcatenation(stream, inputs, axis, out);
}

}  // namespace gemops::shape
