// Scheduling skinny products: which share a launch, and which kernels join it.

#ifndef GEMOPS_FUSE_SCHEDULE_PRODUCTS_H_
#define GEMOPS_FUSE_SCHEDULE_PRODUCTS_H_

#include <vector>

#include "gemops/fuse/graph/graph.h"
#include "gemops/fuse/schedule/schedule.h"

namespace gemops::fuse {

// Products of one input, whose operands all come before the first of them.
struct ProductGroup {
  std::vector<int> products;
  // The last node that pointwise steps compute from them, and that is all which
  // the rest of the graph uses of them; or -1. Storing it makes their epilogue.
  int last_step = -1;
};

// Each product is in one group. `is_result` has an entry for each node.
std::vector<ProductGroup> FindProductGroups(const Graph& graph,
                                            const std::vector<bool>& is_result);

// Merges into each launch of products the map that alone reads them, and the
// kernel of rows that writes their input.
void MergeAroundProducts(const Graph& graph, const std::vector<bool>& is_result,
                         std::vector<ScheduledLaunch>& launches);

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_SCHEDULE_PRODUCTS_H_
