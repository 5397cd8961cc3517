// Deciding which nodes are stored, and by which groups.

#ifndef GEMOPS_FUSE_SCHEDULE_H_
#define GEMOPS_FUSE_SCHEDULE_H_

#include <string_view>
#include <vector>

#include "gemops/fuse/graph.h"
#include "gemops/fuse/program.h"

namespace gemops::fuse {

// A pass over memory: a group, or one op that runs whole.
struct Action {
  bool is_whole() const { return whole >= 0; }

  Program program = {};
  int whole = -1;

  // Nodes.
  std::vector<int> reads = {};
  std::vector<int> writes = {};
};

struct Schedule {
  std::vector<Action> actions;
  // For each node that is stored.
  std::vector<std::string_view> reasons;
};

// Greedy, in the graph's order: a node that must be in memory joins an earlier
// group that walks the same elements, or else starts one. Any other node is
// computed again in each group that needs it.
Schedule ScheduleOf(const Graph& graph);

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_SCHEDULE_H_
