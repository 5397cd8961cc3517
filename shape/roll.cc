#include "gemops/shape/roll.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/device/stream_internals.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/declare.h"
#include "gemops/ops/dim_order.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/map/copy.h"
#include "gemops/shape/rearrange.h"

namespace gemops {

namespace {

int64_t Wrapped(int64_t shift, int64_t size) {
  if (size == 0) return 0;
  return shift % size + (shift % size < 0 ? size : 0);
}

// PyTorch's CPU joins the two parts, and its GPU copies.
TensorSpec SpecOfRoll(const Stream& stream, const View& input) {
  if (input.numel() == 0) return SpecLike(input);
  return StreamInternals::has_gpu_strides(stream)
             ? RowMajorSpec(input.dtype(), input.sizes())
             : SpecSuggestedBy(input, input.sizes());
}

// Each dim from `dim` on that has a shift cuts the copy in two.
absl::Status CopyRolled(const Stream& stream, const View& input, DimSpan shifts,
                        int dim, const MutableView& out) {
  while (dim < input.rank() && shifts[dim] == 0) ++dim;
  if (dim == input.rank()) return LaunchCopy(stream, input, out);
  const int64_t size = input.sizes()[dim];
  const int64_t cut = size - shifts[dim];
  GEMOPS_RETURN_IF_ERROR(CopyRolled(stream, *input.Slice(dim, 0, cut), shifts,
                                    dim + 1,
                                    *out.Slice(dim, shifts[dim], size)));
  return CopyRolled(stream, *input.Slice(dim, cut, size), shifts, dim + 1,
                    *out.Slice(dim, 0, shifts[dim]));
}

absl::Status RollFlat(const Stream& stream, const View& input, int64_t shift,
                      const Output& output) {
  const TensorSpec row_major = RowMajorSpec(input.dtype(), input.sizes());
  GEMOPS_DECLARE_OR_RETURN(
      out, shape::ResolveApart(stream, input, row_major, output));
  if (out.numel() == 0) return absl::OkStatus();
  // Views that do not flatten go through tensors that do.
  Tensor source;
  Tensor target;
  if (!input.is_row_major()) {
    GEMOPS_DECLARE_OR_RETURN(dense, Tensor::Empty(stream, row_major));
    GEMOPS_RETURN_IF_ERROR(LaunchCopy(stream, input, dense));
    source = std::move(dense);
  }
  if (!out.is_row_major()) {
    GEMOPS_DECLARE_OR_RETURN(dense, Tensor::Empty(stream, row_major));
    target = std::move(dense);
  }
  const View& from = input.is_row_major() ? input : source;
  const MutableView& to = out.is_row_major() ? out : target;
  GEMOPS_RETURN_IF_ERROR(CopyRolled(stream, *from.Reshape({-1}),
                                    {Wrapped(shift, out.numel())}, 0,
                                    *to.Reshape({-1})));
  return out.is_row_major() ? absl::OkStatus() : LaunchCopy(stream, to, out);
}

absl::Status Run(const Stream& stream, const View& input, DimSpan shifts,
                 DimSpan dims, const Output& output) {
  GEMOPS_RETURN_IF_ERROR(CheckView("input", input, stream.device()));
  if (shifts.size() != std::max<size_t>(dims.size(), 1)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "there are ", shifts.size(), " shifts for ", dims.size(), " dims"));
  }
  if (dims.empty()) return RollFlat(stream, input, shifts[0], output);
  Dims totals(input.rank());
  for (size_t i = 0; i < dims.size(); ++i) {
    if (input.rank() == 0) {
      return absl::OutOfRangeError("a 0-dim input has no dim to roll");
    }
    GEMOPS_DECLARE_OR_RETURN(axis, WrapDim(dims[i], input.rank()));
    const int64_t size = input.sizes()[axis];
    totals[axis] = Wrapped(totals[axis] + Wrapped(shifts[i], size), size);
  }
  GEMOPS_DECLARE_OR_RETURN(
      out,
      shape::ResolveApart(stream, input, SpecOfRoll(stream, input), output));
  return out.numel() > 0 ? CopyRolled(stream, input, totals, 0, out)
                         : absl::OkStatus();
}

}  // namespace

absl::Status RollInto(const Stream& stream, const View& input, DimSpan shifts,
                      DimSpan dims, const Output& out) {
  return Named("roll", Run(stream, input, shifts, dims, out));
}

absl::StatusOr<Tensor> Roll(const Stream& stream, const View& input,
                            DimSpan shifts, DimSpan dims) {
  return Allocating(RollInto, stream, input, shifts, dims);
}

GEMOPS_ROWS(Declare<RollInto>("roll(input, shifts, dims)",
                              {.family = Family::kShape}))

}  // namespace gemops
