// Sizes, strides and dims, and the loops that walk them.

#ifndef GEMOPS_OPS_LAYOUT_H_
#define GEMOPS_OPS_LAYOUT_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "gemops/device/plan.h"
#include "gemops/ops/view.h"

namespace gemops {

// "[2, 3]".
std::string DimsToString(DimSpan dims);

// `dim` counted from the front. A 0-dim tensor accepts 0 and -1.
absl::StatusOr<int> WrapDim(int64_t dim, int rank);

// Dense strides, with `order` listing the dims from innermost to outermost.
// Strides that overflow wrap; such sizes never pass View::Validate().
Dims DenseStrides(DimSpan sizes, DimSpan order);
Dims RowMajorStrides(DimSpan sizes);

// A dim's stride in bytes, or 0 if it is never taken.
inline int64_t ByteStride(const View& view, int dim) {
  return view.sizes()[dim] == 1 ? 0
                                : view.strides()[dim] * SizeOf(view.dtype());
}

Slot InputSlot(const View& view);
Slot OutputSlot(const MutableView& view);

// Reorders `loop` so that `slot` is walked in memory order, its repeats
// outermost, and merges the axes that then continue one another.
void SortLoop(Loop& loop, int slot);

// A plan that copies `source` into a non-empty `destination` of its sizes.
Plan PlanCopy(const View& source, const MutableView& destination);

// The axis along which some input lies closer together than along the
// innermost, or 0 if there is none. Such a pair of axes wants square tiles.
int TransposedAxis(const Plan& plan);

}  // namespace gemops

#endif  // GEMOPS_OPS_LAYOUT_H_
