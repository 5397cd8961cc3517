// Cutting a kernel's elements into slabs, which can be run one after another.
//
// A kernel's axes make two sides: the kept side, and the side that it reduces.
// A map has only a kept side. A slab takes a box of the kept side and whole
// pieces of the reduced side, so every total comes from a single slab.
//
// A kernel of rows that also sums columns is cut as a kernel of columns is.
// Each of its boxes has whole rows.

#ifndef GEMOPS_FUSE_KERNEL_SLABS_H_
#define GEMOPS_FUSE_KERNEL_SLABS_H_

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "gemops/fuse/kernel/kernel.h"

namespace gemops::fuse {

// Consecutive elements of one side, counted in the order of its axes.
struct Range {
  int64_t first = 0;
  int64_t count = 1;
};

// A range along each of a kernel's axes.
struct Box {
  Dims starts;
  Dims sizes;
  Range reduced;  // Which elements of the reduced side that makes.
};

struct Slab {
  Range kept;
  Range reduced;
  // Its elements, in order. There are several boxes only if the reduced side
  // has several axes, and the slab starts or ends in the middle of one. A slab
  // of rows then has only one row, so the boxes always follow one another.
  absl::InlinedVector<Box, 1> boxes;
};

inline bool KeepsOuterSide(const Kernel& kernel) {
  return kernel.traversal == Traversal::kRows && kernel.column_piece == 0;
}

// One way to cut a kernel, to which it refers.
class Slabs {
 public:
  // Slabs of at most `most_elements`, where a piece is short enough for that.
  Slabs(const Kernel& kernel, int64_t most_elements);

  // The number of elements on each side of the whole kernel.
  int64_t kept_count() const { return kept_.count; }
  int64_t reduced_count() const { return reduced_.count; }

  // No other slab has more elements than the first.
  Slab First() const { return At(0, 0); }

  // Visits each slab, until one visit fails.
  absl::Status ForEach(
      absl::FunctionRef<absl::Status(const Slab&)> visit) const;

 private:
  struct Side {
    int first_axis = 0;
    int end_axis = 0;
    int64_t count = 1;
    int64_t step = 1;  // The most elements of it that a slab takes.
  };

  // Sets the axes of `box` that belong to `side` to the largest box that starts
  // at `wanted.first` and lies within `wanted`. Returns its number of elements.
  int64_t FitBox(const Side& side, Range wanted, Box& box) const;

  Slab At(int64_t first_kept, int64_t first_reduced) const;

  const Kernel* kernel_;
  Side kept_;
  Side reduced_;
};

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_KERNEL_SLABS_H_
