// Following an access to a computed node through to that node's operands.

#ifndef GEMOPS_FUSE_SCHEDULE_COORDINATES_H_
#define GEMOPS_FUSE_SCHEDULE_COORDINATES_H_

#include <cstdint>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "gemops/fuse/graph/graph.h"
#include "gemops/fuse/schedule/symbolic_kernel.h"

namespace gemops::fuse {

// An access, as positions along the node's own dims. For that, each of the
// kernel's axes must move along one of those dims, and never carry into the
// next.
class Coordinates {
 public:
  // `sizes` are those of the kernel's axes.
  Coordinates(const Node& node, const SymAccess& access, const SymDims& sizes);

  bool fits() const { return fits_; }

  // An access that does not fit may do so once axis `split_axis()` is split,
  // with this many positions in its inner part. It is 0 if no split would help.
  const SymInt& split_size() const { return split_size_; }
  int split_axis() const { return split_axis_; }

  // The rest is for an access that fits.

  // The same elements of an operand. It broadcasts to the node, or else is the
  // box of it that begins at `start`.
  SymAccess Into(const SymTensor& operand, const SymDims& start = {}) const;

  // Where along each of the kernel's axes the access begins and ends to lie in
  // such a box. Nothing if that is not a box of the kernel's axes.
  std::optional<SymDims> WindowsOf(const SymTensor& operand,
                                   const SymDims& start,
                                   const SymDims& sizes) const;

  // For a concatenation: the least and the greatest position along its dim.
  SymInt lowest() const;
  SymInt highest() const;

  // For a concatenation: the axis that goes furthest along its dim with one
  // step, and how many of its steps come before `border` is crossed.
  struct Crossing {
    int axis;
    SymInt steps;
  };
  Crossing Crosses(const SymInt& border) const;

 private:
  // Adjacent dims of the node that every operand walks as one.
  struct Run {
    int dim;  // The innermost of them.
    SymInt size;
    SymInt stride;
    // The access's first, least and greatest position along the run.
    SymInt start = 0;
    SymInt lowest = 0;
    SymInt highest = 0;
  };
  // How far one step along an axis goes, along which run.
  struct Move {
    int run = -1;
    SymInt step = 0;
  };

  void FindRuns();
  bool Follow(const SymAccess& access, const SymDims& sizes);
  // The run along which a concatenation's operands follow one another, if any.
  const Run* ConcatRun() const;

  const Node& node_;
  absl::InlinedVector<Run, 6> runs_;
  absl::InlinedVector<Move, 6> moves_;  // For each axis.
  SymInt split_size_ = 0;
  int split_axis_ = 0;
  bool fits_;
};

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_SCHEDULE_COORDINATES_H_
