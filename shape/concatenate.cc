// The checks and the inference of a concatenation.

#include "gemops/shape/concatenate.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/overlap.h"
#include "gemops/ops/promote.h"

namespace gemops::shape {
namespace {

[[gnu::cold]] std::string InputName(size_t i) {
  return absl::StrCat("inputs[", i, "]");
}

bool IsSkipped(const View& input) {
  return input.numel() == 0 && input.rank() == 1;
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

[[gnu::cold]] absl::Status SizesError(size_t i, const View& input,
                                      const View& first, int dim) {
  return absl::InvalidArgumentError(
      absl::StrCat(InputName(i), " has sizes ", DimsToString(input.sizes()),
                   ", which must match ", DimsToString(first.sizes()),
                   " except in dim ", dim));
}

// Sets `sizes[dim]`. The other sizes are those of `first` already.
absl::Status JoinSizes(absl::Span<const View> inputs, const View& first,
                       int dim, absl::Span<int64_t> sizes) {
  int64_t total = sizes[dim];
  for (const View* input = &first + 1; input != inputs.end(); ++input) {
    if (IsSkipped(*input)) continue;
    if (input->rank() == first.rank()) sizes[dim] = input->sizes()[dim];
    if (!SameDims(input->sizes(), sizes)) {
      return SizesError(input - inputs.begin(), *input, first, dim);
    }
    if (__builtin_add_overflow(total, sizes[dim], &total)) [[unlikely]] {
      return absl::InvalidArgumentError(
          absl::StrCat("the sizes along dim ", dim, " overflow int64"));
    }
  }
  sizes[dim] = total;
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckInputs(const Stream& stream, absl::Span<const View> inputs) {
  if (inputs.empty()) [[unlikely]] {
    return absl::InvalidArgumentError("inputs is empty");
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    // A name is worth making only for an error.
    if (inputs[i].device() != stream.device() || !inputs[i].Validate().ok()) {
      return ViewError(InputName(i), inputs[i], stream.device());
    }
  }
  return absl::OkStatus();
}

void SetJoinedStrides(absl::Span<const View> inputs, TensorSpec& spec) {
  if (std::ranges::all_of(inputs, SuggestsChannelsLast)) [[unlikely]] {
    spec.strides =
        DenseStrides(spec.sizes, ChannelsLastOrder(inputs[0].rank()));
  } else {
    SetRowMajorStrides(spec.sizes, spec.strides);
  }
}

absl::Status Concatenate(const Stream& stream, absl::Span<const View> inputs,
                         int64_t dim, const Output& output) {
  GEMOPS_RETURN_IF_ERROR(CheckInputs(stream, inputs));
  GEMOPS_DECLARE_OR_RETURN(dtype, JoinedDType(inputs));
  const View* first = std::ranges::find_if_not(inputs, IsSkipped);
  if (first == inputs.end()) [[unlikely]] {
    first = inputs.begin();
    dim = 0;
  }
  GEMOPS_DECLARE_OR_RETURN(axis, WrapDim(dim, first->rank()));
  TensorSpec spec = {
      dtype, Dims(first->sizes().begin(), first->sizes().end()), {}};
  GEMOPS_RETURN_IF_ERROR(
      JoinSizes(inputs, *first, axis, absl::MakeSpan(spec.sizes)));
  SetJoinedStrides(inputs, spec);

  GEMOPS_DECLARE_OR_RETURN(out, ResolveOutput("out", output, spec, stream));
  GEMOPS_RETURN_IF_ERROR(CheckKind(dtype, out));
  if (out.numel() == 0) return absl::OkStatus();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (Overlaps(inputs[i], out)) return OverlapError("out", InputName(i));
  }
  return LaunchConcatenation(stream, inputs, axis, out);
}

}  // namespace gemops::shape
