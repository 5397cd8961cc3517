#include "gemops/fuse/kernel/slabs.h"

#include <algorithm>

#include "gemops/device/status_macros.h"

namespace gemops::fuse {
namespace {

// The innermost axis is cut only at multiples of this, which keeps vectors
// whole and aligned.
constexpr int64_t kLeastRun = 64;

// The largest multiple of `unit` up to `most`, but at least one unit.
int64_t WholeUnits(int64_t most, int64_t unit) {
  return std::max<int64_t>(most / unit, 1) * unit;
}

}  // namespace

Slabs::Slabs(const Kernel& kernel, int64_t most_elements) : kernel_(&kernel) {
  Side inner = {0, kernel.inner_rank, kernel.InnerCount()};
  Side outer = {kernel.inner_rank, kernel.rank(), kernel.OuterCount()};
  const int64_t inner_unit =
      kernel.traversal == Traversal::kRows ? kernel.piece : kLeastRun;
  const int64_t outer_unit = std::max<int64_t>(kernel.ColumnPiece(), 1);
  if (kernel.traversal == Traversal::kMap) {
    inner = {0, kernel.rank(), inner.count * outer.count};
    outer = {};
  }
  // The outer side is cut first, since that leaves memory in long runs.
  const auto cut = [](Side& side, int64_t most, int64_t unit) {
    side.step = most >= side.count
                    ? side.count
                    : std::min(WholeUnits(most, unit), side.count);
  };
  cut(outer, most_elements / inner.count, outer_unit);
  cut(inner, most_elements / outer.step, inner_unit);
  kept_ = KeepsOuterSide(kernel) ? outer : inner;
  reduced_ = KeepsOuterSide(kernel) ? inner : outer;
}

absl::Status Slabs::ForEach(
    absl::FunctionRef<absl::Status(const Slab&)> visit) const {
  for (int64_t reduced = 0; reduced < reduced_.count;
       reduced += reduced_.step) {
    for (int64_t kept = 0; kept < kept_.count;) {
      const Slab slab = At(kept, reduced);
      GEMOPS_RETURN_IF_ERROR(visit(slab));
      kept += slab.kept.count;
    }
  }
  return absl::OkStatus();
}

int64_t Slabs::FitBox(const Side& side, Range wanted, Box& box) const {
  int64_t position = wanted.first;
  int64_t count = 1;
  // A box's elements are consecutive only if it has one index of each axis
  // beyond the first that it takes in part.
  bool is_cut = false;
  for (int axis = side.first_axis; axis < side.end_axis; ++axis) {
    const int64_t size = kernel_->sizes[axis];
    box.starts[axis] = position % size;
    position /= size;
    box.sizes[axis] =
        is_cut ? 1 : std::min(size - box.starts[axis], wanted.count / count);
    is_cut |= box.sizes[axis] < size;
    count *= box.sizes[axis];
  }
  return count;
}

Slab Slabs::At(int64_t first_kept, int64_t first_reduced) const {
  Box box = {Dims(kernel_->rank()), Dims(kernel_->rank()), {}};
  const int64_t end = std::min(first_reduced + reduced_.step, reduced_.count);
  Slab slab = {{first_kept, FitBox(kept_, {first_kept, kept_.step}, box)},
               {first_reduced, end - first_reduced},
               {}};
  for (int64_t first = first_reduced; first < end; first += box.reduced.count) {
    box.reduced = {first, FitBox(reduced_, {first, end - first}, box)};
    slab.boxes.push_back(box);
  }
  return slab;
}

}  // namespace gemops::fuse
