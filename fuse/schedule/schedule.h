// Deciding which of a graph's nodes are stored, and by which kernels.

#ifndef GEMOPS_FUSE_SCHEDULE_SCHEDULE_H_
#define GEMOPS_FUSE_SCHEDULE_SCHEDULE_H_

#include <string_view>
#include <vector>

#include "gemops/fuse/graph/graph.h"
#include "gemops/fuse/schedule/cost_model.h"
#include "gemops/fuse/schedule/symbolic_kernel.h"

namespace gemops::fuse {

// A pass over memory: a fused kernel, the call of one op on its own kernel, or
// skinny products.
struct ScheduledLaunch {
  bool is_fused() const { return unfused_node < 0 && products.empty(); }

  SymKernel kernel = {};
  int unfused_node = -1;
  // Nodes that multiply one input. `prologue` may compute that first, and
  // `kernel` is then their epilogue. Either may have no instructions.
  std::vector<int> products = {};
  SymKernel prologue = {};

  // Nodes, once for each access.
  std::vector<int> reads = {};
  std::vector<int> writes = {};
};

struct Schedule {
  std::vector<ScheduledLaunch> launches;
  // For each node that is stored, why.
  std::vector<std::string_view> reasons;
};

// It is greedy, in the graph's order. A node that must be in memory joins an
// earlier kernel that walks the same elements, or else starts one. Any other
// node is computed again in each kernel that needs it.
Schedule ScheduleOf(const Graph& graph, const CostModel& costs);

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_SCHEDULE_SCHEDULE_H_
