#include "gemops/fuse/schedule/iteration_space.h"

#include <algorithm>
#include <cstddef>
#include <vector>

namespace gemops::fuse {
namespace {

// In a kernel of rows. Each takes a GPU's thread up to 16 registers.
constexpr size_t kMostColumnSums = 3;

}  // namespace

std::optional<IterationSpace> IterationSpace::Of(
    const Graph& graph, absl::Span<const Member> members) {
  IterationSpace space;
  for (const Member& member : members) {
    const SymInt own = ProductOf(member.sizes);
    if (own > space.count) space.count = own;
  }
  const bool has_rows = std::ranges::any_of(members, [&](const Member& member) {
    const auto* reduce = graph.nodes[member.node].As<ReduceNode>();
    return reduce != nullptr && reduce->traversal == Traversal::kRows;
  });
  std::vector<const ReduceNode*> column_sums;
  for (const Member& member : members) {
    const auto* reduce = graph.nodes[member.node].As<ReduceNode>();
    if (reduce == nullptr) continue;
    if (ProductOf(member.sizes) != space.count) return std::nullopt;
    if (has_rows && reduce->may_join_rows) {
      column_sums.push_back(reduce);
      continue;
    }
    const bool agrees =
        space.traversal == Traversal::kMap ||
        (space.traversal == reduce->traversal && space.inner == reduce->inner &&
         space.piece == reduce->piece);
    if (!agrees) return std::nullopt;
    space.traversal = reduce->traversal;
    space.inner = reduce->inner;
    space.piece = reduce->piece;
    space.cuts.insert(reduce->inner);
  }
  for (const ReduceNode* sum : column_sums) {
    if (!space.HasWholeRows() || sum->inner != space.inner ||
        column_sums.size() > kMostColumnSums) {
      return std::nullopt;
    }
    space.column_piece = sum->piece;
  }
  for (const Member& member : members) {
    const std::optional<SymInt> unit = space.UnitOf(member);
    if (!unit) return std::nullopt;
    for (SymInt cut = *unit; const SymInt& size : member.sizes) {
      space.cuts.insert(cut *= size);
    }
  }
  return space;
}

std::optional<SymInt> IterationSpace::UnitOf(const Member& member) const {
  const SymInt own = ProductOf(member.sizes);
  if (own == count) return 1;
  if (HasWholeRows() && own * inner == count) return inner;
  return std::nullopt;
}

std::optional<SymDims> IterationSpace::Sizes() const {
  SymDims sizes;
  SymInt before = 1;
  for (const SymInt& cut : cuts) {
    if (cut % before != 0) return std::nullopt;
    if (cut > before) sizes.push_back(cut / before);
    before = cut;
  }
  if (sizes.empty()) sizes.emplace_back(1);
  return sizes;
}

SymAccess OverKernelAxes(const SymAccess& access, const SymDims& member_sizes,
                         const SymInt& unit, const SymDims& sizes) {
  SymAccess result = {access.node, access.offset};
  // The member's axis in which each of the kernel's lies, and where both start.
  size_t axis = 0;
  SymInt axis_start = unit;
  for (SymInt start = 1; const SymInt& size : sizes) {
    while (axis < member_sizes.size() &&
           start >= axis_start * member_sizes[axis]) {
      axis_start *= member_sizes[axis++];
    }
    const bool moves = start >= unit && axis < member_sizes.size();
    result.strides.push_back(moves ? access.strides[axis] * (start / axis_start)
                                   : 0);
    start *= size;
  }
  return result;
}

}  // namespace gemops::fuse
