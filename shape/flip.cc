#include "gemops/shape/flip.h"

#include <bitset>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/engines/map/copy.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/declare.h"
#include "gemops/ops/dim_order.h"
#include "gemops/ops/layout.h"
#include "gemops/shape/rearrange.h"

namespace gemops {

namespace {

absl::Status Run(const Stream& stream, const View& input, DimSpan dims,
                 const Output& output) {
  GEMOPS_RETURN_IF_ERROR(CheckView("input", input, stream.device()));
  View flipped = input;
  std::bitset<kMaxRank> seen;
  for (const int64_t dim : dims) {
    GEMOPS_DECLARE_OR_RETURN(axis, WrapDim(dim, input.rank()));
    if (seen[axis]) {
      return absl::InvalidArgumentError(
          absl::StrCat("dim ", axis, " appears twice"));
    }
    seen[axis] = true;
    if (input.numel() > 1) flipped = *flipped.Flip(axis);
  }
  GEMOPS_DECLARE_OR_RETURN(
      out, shape::ResolveApart(stream, input, SpecLike(input), output));
  return LaunchCopy(stream, flipped, out);
}

}  // namespace

absl::Status FlipInto(const Stream& stream, const View& input, DimSpan dims,
                      const Output& out) {
  GEMOPS_OFFER(stream, "flip", input, dims, out);
  return Named("flip", Run(stream, input, dims, out));
}

absl::StatusOr<Tensor> Flip(const Stream& stream, const View& input,
                            DimSpan dims) {
  return Allocating(FlipInto, stream, input, dims);
}

GEMOPS_ROWS(Declare<FlipInto>("flip(input, dims)", {.family = Family::kShape}))

}  // namespace gemops
