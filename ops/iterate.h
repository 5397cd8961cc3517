// Turning views into an Iteration.

#ifndef GEMOPS_OPS_ITERATE_H_
#define GEMOPS_OPS_ITERATE_H_

#include <cstdint>

#include "absl/types/span.h"
#include "gemops/ops/iteration.h"
#include "gemops/ops/view.h"

namespace gemops {

// These fill a slot in place: copying a new one would stall on its stores.
void SetInput(const View& view, Slot& slot);
void SetOutput(const MutableView& view, Slot& slot);

// Sets the loop of an elementwise iteration whose slots are filled. `views` has
// the view in each slot, or null for a number; all broadcast to the first.
void IterateElementwise(absl::Span<const View* const> views,
                        Iteration& iteration);

// An iteration that copies `source`, which broadcasts to a non-empty
// `destination`.
Iteration IterateCopy(const View& source, const MutableView& destination);

// Has an iteration that only moves elements take them as ints of their size, if
// all its slots but the first `conditions` inputs have its dtype.
void MoveBitsIfNothingConverts(Iteration& iteration, int conditions);

// Reorders one of the iteration's nests so that `slot` is walked forward in
// memory order, its repeats outermost, and merges the axes that then continue
// one another.
void SortNest(Iteration& iteration, Nest& nest, int slot);

// The axis along which some input lies closer together than along the
// innermost, or 0 if there is none. Such a pair of axes wants square tiles.
int TransposedAxis(const Iteration& iteration);

}  // namespace gemops

#endif  // GEMOPS_OPS_ITERATE_H_
