// Following an access to a computed node through to that node's operands.

#ifndef GEMOPS_FUSE_COORDINATES_H_
#define GEMOPS_FUSE_COORDINATES_H_

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "gemops/fuse/graph.h"
#include "gemops/fuse/program.h"

namespace gemops::fuse {

// An access, as positions along the node's own dims. Each of the group's axes
// must move along one of those, and never carry into the next.
class Coordinates {
 public:
  Coordinates(const Node& node, const Access& access, DimSpan sizes);

  bool fits() const { return fits_; }

  // If it does not fit, it may once axis `split_axis()` is split, with this
  // many positions in its inner part. 0 if that would not help.
  int64_t split_size() const { return split_size_; }
  int split_axis() const { return split_axis_; }

  // The rest is for one that fits.

  // The same elements of an operand that broadcasts to the node. That of a cat
  // begins at `start` along the cat's dim.
  Access Into(const View& operand, int64_t start = 0) const;

  // For a cat: the least and the greatest position along its dim.
  int64_t lowest() const;
  int64_t highest() const;

  // For a cat: the axis that goes furthest along its dim with one step, and
  // how many of its steps come before `border` is crossed.
  struct Crossing {
    int axis;
    int64_t steps;
  };
  Crossing Crosses(int64_t border) const;

 private:
  // A run of the node's dims that every operand walks as one.
  struct Run {
    int dim;  // The innermost.
    int64_t size;
    int64_t stride;
    int64_t start = 0;
    int64_t lowest = 0;
    int64_t highest = 0;
  };
  struct Move {
    int run = -1;
    int64_t step = 0;
  };

  void FindRuns();
  bool Follow(const Access& access, DimSpan sizes);
  const Run* Joined() const;

  const Node& node_;
  absl::InlinedVector<Run, 6> runs_;
  absl::InlinedVector<Move, 6> moves_;  // For each axis.
  int64_t split_size_ = 0;
  int split_axis_ = 0;
  bool fits_;
};

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_COORDINATES_H_
