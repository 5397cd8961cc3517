// The axes along which a kernel walks the elements of all its members.

#ifndef GEMOPS_FUSE_SCHEDULE_ITERATION_SPACE_H_
#define GEMOPS_FUSE_SCHEDULE_ITERATION_SPACE_H_

#include <optional>
#include <set>

#include "absl/types/span.h"
#include "gemops/fuse/schedule/group.h"

namespace gemops::fuse {

// A kernel's elements in their order, and the places where that order is cut
// into axes.
struct IterationSpace {
  // Nothing if the members do not walk the same elements.
  static std::optional<IterationSpace> Of(const Graph& graph,
                                          absl::Span<const Member> members);

  // Whether a row is reduced as one piece, so that steps can use its totals.
  bool HasWholeRows() const {
    return traversal == Traversal::kRows && piece == inner;
  }

  // How many of the elements there are for each of a member's: 1, or a whole
  // row.
  std::optional<SymInt> UnitOf(const Member& member) const;

  // The axes' sizes, innermost first. Nothing unless each cut divides the next.
  std::optional<SymDims> Sizes() const;

  Traversal traversal = Traversal::kMap;
  SymInt count = 0;
  // As in ReduceNode, if a member is one.
  SymInt inner = 0;
  SymInt piece = 1;
  SymInt column_piece = 0;  // As in a kernel.
  // For each axis, how many elements it and the axes inside it span.
  std::set<SymInt> cuts;
};

// Takes an access over a member's axes of `member_sizes` to one over the
// kernel's axes of `sizes`. `unit` is as UnitOf() gives it.
SymAccess OverKernelAxes(const SymAccess& access, const SymDims& member_sizes,
                         const SymInt& unit, const SymDims& sizes);

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_SCHEDULE_ITERATION_SPACE_H_
