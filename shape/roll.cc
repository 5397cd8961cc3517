#include "gemops/shape/roll.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/device/stream_internals.h"
#include "gemops/engines/map/copy.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/declare.h"
#include "gemops/ops/dim_order.h"
#include "gemops/ops/infer.h"
#include "gemops/ops/layout.h"
#include "gemops/shape/plan.h"
#include "gemops/shape/rearrange.h"

namespace gemops {

namespace {

// Up to this many elements, an accelerator joins the two parts of a roll in one
// launch. A copy of each is faster only once launches hardly count.
constexpr int64_t kMostJoined = 1 << 20;

int64_t Wrapped(int64_t shift, int64_t size) {
  if (size == 0) return 0;
  return shift % size + (shift % size < 0 ? size : 0);
}

// PyTorch's CPU rolls one dim after another, each time by cutting the tensor in
// two and joining the parts with `cat`. So the result is channels_last only if
// every such part suggests it, which the empty part of a shift by 0 does not.
bool StaysChannelsLast(const View& input, DimSpan shifts, DimSpan dims) {
  const int rank = input.rank();
  if (rank != 4 && rank != 5) return false;
  const DimSpan sizes = input.sizes();
  const Dims joined = DenseStrides(sizes, ChannelsLastOrder(rank));
  for (size_t i = 0; i < dims.size(); ++i) {
    const int axis = *WrapDim(dims[i], rank);
    const int64_t shift = Wrapped(shifts[i], sizes[axis]);
    Dims part(sizes.begin(), sizes.end());
    for (const int64_t length : {shift, sizes[axis] - shift}) {
      part[axis] = length;
      if (!SuggestsChannelsLast(View(input.data(), input.dtype(), part,
                                     i == 0 ? input.strides() : joined))) {
        return false;
      }
    }
  }
  return !dims.empty();
}

// The layout that PyTorch gives the result. `dims` must have been checked.
TensorSpec SpecOfRoll(const Stream& stream, const View& input, DimSpan shifts,
                      DimSpan dims) {
  TensorSpec spec = RowMajorSpec(input.dtype(), input.sizes());
  if (StreamInternals::has_gpu_strides(stream)) return spec;
  // The CPU clones an empty tensor, but without dims it first flattens it.
  if (input.numel() == 0 && (!dims.empty() || input.rank() == 1)) {
    return SpecLike(input);
  }
  if (StaysChannelsLast(input, shifts, dims)) {
    spec.strides = DenseStrides(input.sizes(), ChannelsLastOrder(input.rank()));
  }
  return spec;
}

// Calls `visit(part, start)` for each part of `input` that stays in one piece,
// with where that goes. Each dim from `dim` on that has a shift cuts it in two.
template <class Visitor>
absl::Status ForEachPart(const View& input, DimSpan shifts, int dim,
                         Dims& start, const Visitor& visit) {
  while (dim < input.rank() && shifts[dim] == 0) ++dim;
  if (dim == input.rank()) return visit(input, start);
  const int64_t size = input.sizes()[dim];
  const int64_t cut = size - shifts[dim];
  start[dim] = shifts[dim];
  GEMOPS_RETURN_IF_ERROR(
      ForEachPart(*input.Slice(dim, 0, cut), shifts, dim + 1, start, visit));
  start[dim] = 0;
  return ForEachPart(*input.Slice(dim, cut, size), shifts, dim + 1, start,
                     visit);
}

absl::Status CopyRolled(const Stream& stream, const View& input, DimSpan shifts,
                        const MutableView& out) {
  if (!stream.device().is_cpu() && out.numel() <= kMostJoined &&
      std::ranges::count(shifts, 0) == input.rank() - 1) {
    const auto dim =
        static_cast<int>(std::ranges::max_element(shifts) - shifts.begin());
    const int64_t size = input.sizes()[dim];
    const View parts[] = {*input.Slice(dim, size - shifts[dim], size),
                          *input.Slice(dim, 0, size - shifts[dim])};
    return shape::LaunchConcatenation(stream, absl::MakeConstSpan(parts),
                                      {dim, /*stacked=*/false}, out);
  }
  Dims start(input.rank());
  return ForEachPart(
      input, shifts, 0, start, [&](const View& part, DimSpan at) {
        auto* first = static_cast<std::byte*>(out.data());
        for (int dim = 0; dim < out.rank(); ++dim) {
          first += at[dim] * ByteStride(out, dim);
        }
        return LaunchCopy(stream, part,
                          MutableView(first, out.dtype(), part.sizes(),
                                      out.strides(), out.device()));
      });
}

// A fused kernel has a load for each part, so it takes only a few shifted dims.
absl::Status Describe(const View& input, DimSpan shifts, Inference& inference) {
  constexpr int kMostShiftedDims = 3;
  if (input.numel() == 0 ||
      input.rank() - std::ranges::count(shifts, 0) > kMostShiftedDims) {
    return absl::OkStatus();
  }
  PasteCall& call = inference.call.emplace<PasteCall>();
  Dims start(input.rank());
  return ForEachPart(input, shifts, 0, start,
                     [&](const View& part, const Dims& at) {
                       call.parts.push_back({part, at});
                       return absl::OkStatus();
                     });
}

absl::Status RollFlat(const Stream& stream, const View& input, int64_t shift,
                      const MutableView& out) {
  const TensorSpec row_major = RowMajorSpec(input.dtype(), input.sizes());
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
                                    {Wrapped(shift, out.numel())},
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
  Dims totals(input.rank());
  for (size_t i = 0; i < dims.size(); ++i) {
    if (input.rank() == 0) {
      return absl::OutOfRangeError("a 0-dim input has no dim to roll");
    }
    GEMOPS_DECLARE_OR_RETURN(axis, WrapDim(dims[i], input.rank()));
    const int64_t size = input.sizes()[axis];
    // Subtracting the size first keeps the sum within int64.
    totals[axis] =
        Wrapped(totals[axis] - size + Wrapped(shifts[i], size), size);
  }
  const TensorSpec spec = SpecOfRoll(stream, input, shifts, dims);
  if (Inference* inference = Inference::Of(output)) {
    inference->result = spec;
    // The parts of a flattened roll are not boxes.
    return dims.empty() ? absl::OkStatus()
                        : Describe(input, totals, *inference);
  }
  GEMOPS_DECLARE_OR_RETURN(out,
                           shape::ResolveApart(stream, input, spec, output));
  if (out.numel() == 0) return absl::OkStatus();
  return dims.empty() ? RollFlat(stream, input, shifts[0], out)
                      : CopyRolled(stream, input, totals, out);
}

}  // namespace

absl::Status RollInto(const Stream& stream, const View& input, DimSpan shifts,
                      DimSpan dims, const Output& out) {
  GEMOPS_OFFER(stream, "roll", input, shifts, dims, out);
  return Named("roll", Run(stream, input, shifts, dims, out));
}

absl::StatusOr<Tensor> Roll(const Stream& stream, const View& input,
                            DimSpan shifts, DimSpan dims) {
  return Allocating(RollInto, stream, input, shifts, dims);
}

GEMOPS_ROWS(Declare<RollInto>("roll(input, shifts, dims)",
                              {.family = Family::kShape, .infers = true}))

}  // namespace gemops
