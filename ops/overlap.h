// Whether valid views share memory. The answers are exact, so interleaved views
// are disjoint, except that a layout too tangled to settle within a fixed
// amount of work counts as overlapping.

#ifndef GEMOPS_OPS_OVERLAP_H_
#define GEMOPS_OPS_OVERLAP_H_

#include "gemops/ops/view.h"

namespace gemops {

// Whether some byte belongs to both views.
bool Overlaps(const View& a, const View& b);

// Whether two of the view's elements have the same address.
bool OverlapsItself(const View& view);

// Whether both have the same elements in the same places.
bool IsSameView(const View& a, const View& b);

}  // namespace gemops

#endif  // GEMOPS_OPS_OVERLAP_H_
