// Turning a group of a graph's nodes into one kernel.
//
// Each member of the group is followed back through its operands until they are
// in memory. A view on the way becomes strides, for which an axis may have to
// be split. A concatenation must be met inside just one of its operands.

#ifndef GEMOPS_FUSE_SCHEDULE_GROUP_H_
#define GEMOPS_FUSE_SCHEDULE_GROUP_H_

#include <cstdint>
#include <limits>
#include <string_view>
#include <variant>

#include "absl/types/span.h"
#include "gemops/fuse/graph/graph.h"
#include "gemops/fuse/schedule/cost_model.h"
#include "gemops/fuse/schedule/symbolic_kernel.h"

namespace gemops::fuse {

// A kernel that would have more is split.
inline constexpr int kMaxSteps = 64;
inline constexpr int kMaxAccesses = 32;

// What a kernel stores: a box of a node's elements, or a reduction's totals.
struct Member {
  // All of a node.
  static Member Of(const Graph& graph, int node);

  int node;
  // The box, innermost axis first. For a reduction, it is that of its operand.
  SymDims sizes;
  SymAccess access;
};

// What the scheduler knows of a node so far.
struct NodeState {
  static constexpr int kNotStored = std::numeric_limits<int>::max();

  // The launch that stores it, or -1 if none has to.
  int stored_by = kNotStored;
  // Roughly the instructions that it takes to compute one element again.
  int recompute_cost = 0;
  // Whether positions and numbers alone decide it, as in a causal mask.
  bool needs_no_memory = false;
};

// BuildKernel() gives one of these four.

struct Built {
  SymKernel kernel;
  // Whether the last member uses a value that an earlier one has, so that they
  // gain by sharing the kernel.
  bool shares_values;
};

// The kernel can be built once `node` is in memory.
struct MustStore {
  int node;
  std::string_view reason;
};

// The only member straddles two operands of `concat`, and so must be computed
// in these two parts.
struct MustSplit {
  int concat;
  Member parts[2];
};

// The members do not walk the same elements, or would overfill the kernel.
struct CannotFuse {};

using Outcome = std::variant<Built, MustStore, MustSplit, CannotFuse>;

// The kernel that stores `members`, as launch number `launch`. It can load what
// earlier launches store.
Outcome BuildKernel(const Graph& graph, const CostModel& costs,
                    absl::Span<const NodeState> states,
                    absl::Span<const Member> members, int launch);

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_SCHEDULE_GROUP_H_
