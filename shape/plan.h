#ifndef GEMOPS_SHAPE_PLAN_H_
#define GEMOPS_SHAPE_PLAN_H_

#include "absl/status/status.h"
#include "gemops/device/stream.h"
#include "gemops/ops/view.h"
#include "gemops/ops/view_list.h"

namespace gemops::shape {

// How inputs lie in a result: each along its own `dim`, or, if `stacked`, as
// one step along a `dim` that only the result has.
struct Seam {
  int dim;
  bool stacked;
};

// Copies accepted `inputs` into a non-empty `out`, one after another, with as
// few launches as their layouts allow.
absl::Status LaunchConcatenation(const Stream& stream, const ViewList& inputs,
                                 Seam seam, const MutableView& out);

}  // namespace gemops::shape

#endif  // GEMOPS_SHAPE_PLAN_H_
