// What the ops that move one input share.

#ifndef GEMOPS_SHAPE_REARRANGE_H_
#define GEMOPS_SHAPE_REARRANGE_H_

#include "absl/status/statusor.h"
#include "gemops/device/stream.h"
#include "gemops/ops/output.h"
#include "gemops/ops/view.h"

namespace gemops::shape {

// The view for a result of `spec`, which has the dtype of `input`: as from
// ResolveOutput, of that very dtype, and apart from `input`. With `in_place` it
// may also be `input` itself.
absl::StatusOr<MutableView> ResolveApart(const Stream& stream,
                                         const View& input,
                                         const TensorSpec& spec,
                                         const Output& output,
                                         bool in_place = false);

}  // namespace gemops::shape

#endif  // GEMOPS_SHAPE_REARRANGE_H_
