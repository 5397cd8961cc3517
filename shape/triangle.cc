#include "gemops/shape/triangle.h"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "gemops/device/status_macros.h"
#include "gemops/engines/map/copy.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/declare.h"
#include "gemops/ops/dim_order.h"
#include "gemops/ops/iterate.h"
#include "gemops/ops/launch.h"
#include "gemops/ops/layout.h"
#include "gemops/shape/patterns.h"
#include "gemops/shape/rearrange.h"

namespace gemops {

namespace {

// From this many elements on, it pays to copy an input whose rows the kernel
// would read an element at a time, and then to clear the copy in place.
constexpr int64_t kLeastToCopy = 1 << 20;

bool ShouldCopy(const Stream& stream, const View& input, const View& out) {
  const bool has_dense_rows = input.strides().back() == 1;
  const bool has_whole_vectors =
      input.sizes().back() * SizeOf(input.dtype()) % 16 == 0;
  return out.numel() >= kLeastToCopy && out.is_row_major() &&
         !input.is_row_major() &&
         !(has_dense_rows && (stream.device().is_cpu() || has_whole_vectors));
}

// Keeps the elements for which side * (column - row - diagonal) is not
// negative.
absl::Status Run(const Stream& stream, const View& input, int64_t diagonal,
                 int side, const Output& output) {
  GEMOPS_RETURN_IF_ERROR(CheckView("input", input, stream.device()));
  const int rank = input.rank();
  if (rank < 2) {
    return absl::InvalidArgumentError("input has fewer than 2 dims");
  }
  const DimSpan sizes = input.sizes();
  GEMOPS_DECLARE_OR_RETURN(
      out,
      shape::ResolveApart(stream, input, RowMajorSpec(input.dtype(), sizes),
                          output, /*in_place=*/true));
  if (out.numel() == 0) return absl::OkStatus();

  const bool copies = ShouldCopy(stream, input, out);
  if (copies) GEMOPS_RETURN_IF_ERROR(LaunchCopy(stream, input, out));
  const View source = copies ? View(out) : input;

  Iteration band;
  band.dtype = input.dtype();
  SetOutput(out, band.slots[kResultSlot]);
  SetInput(source, band.slots[kSourceSlot]);
  band.parameter_count = shape::kPatternParameters;
  band.parameters[0] = std::bit_cast<Immediate>(
      -side * std::clamp(diagonal, -sizes[rank - 2], sizes[rank - 1]));
  for (const int64_t dim : MemoryOrder(out)) {
    const int64_t rise = dim == rank - 1 ? side : (dim == rank - 2 ? -side : 0);
    band.loop.Append(
        {sizes[dim], {ByteStride(out, dim), ByteStride(source, dim), rise}});
  }
  return Launch(shape::kBand, stream, band);
}

}  // namespace

absl::Status TrilInto(const Stream& stream, const View& input, int64_t diagonal,
                      const Output& out) {
  GEMOPS_OFFER(stream, "tril", input, diagonal, out);
  return Named("tril", Run(stream, input, diagonal, -1, out));
}

absl::StatusOr<Tensor> Tril(const Stream& stream, const View& input,
                            int64_t diagonal) {
  return Allocating(TrilInto, stream, input, diagonal);
}

absl::Status TriuInto(const Stream& stream, const View& input, int64_t diagonal,
                      const Output& out) {
  GEMOPS_OFFER(stream, "triu", input, diagonal, out);
  return Named("triu", Run(stream, input, diagonal, 1, out));
}

absl::StatusOr<Tensor> Triu(const Stream& stream, const View& input,
                            int64_t diagonal) {
  return Allocating(TriuInto, stream, input, diagonal);
}

GEMOPS_ROWS(Declare<TrilInto>("tril(input, diagonal)",
                              {.family = Family::kShape}),
            Declare<TriuInto>("triu(input, diagonal)",
                              {.family = Family::kShape}))

}  // namespace gemops
