#include "gemops/shape/rearrange.h"

#include "gemops/device/status_macros.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/overlap.h"

namespace gemops::shape {

absl::StatusOr<MutableView> ResolveApart(const Stream& stream,
                                         const View& input,
                                         const TensorSpec& spec,
                                         const Output& output, bool in_place) {
  GEMOPS_DECLARE_OR_RETURN(out, ResolveOutput("out", output, spec, stream));
  GEMOPS_RETURN_IF_ERROR(CheckSameDType("out", spec.dtype, out));
  if (!(in_place && IsSameView(input, out)) && Overlaps(input, out)) {
    return OverlapError("out", "input");
  }
  return out;
}

}  // namespace gemops::shape
