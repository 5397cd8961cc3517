// What the scheduler weighs differently on each kind of device.

#ifndef GEMOPS_FUSE_SCHEDULE_COST_MODEL_H_
#define GEMOPS_FUSE_SCHEDULE_COST_MODEL_H_

#include <limits>

namespace gemops::fuse {

struct CostModel {
  // Whether products get prologues and epilogues.
  bool surrounds_products;
  // A stencil uses each element of a value several times. The value is stored
  // if computing it for all uses but one would cost more than this, in the
  // units of NodeState::recompute_cost.
  int max_stencil_cost;
  // A value that is the same all along the innermost axis is computed once for
  // a whole vector, which counts only if that axis is this long.
  int least_shared_axis;
};

// A CPU has no launch overhead for prologues and epilogues to save.
inline constexpr CostModel kCpuCostModel = {.surrounds_products = false,
                                            .max_stencil_cost = 12,
                                            .least_shared_axis = 32};
// A GPU has far more arithmetic to spend for each byte that it moves.
inline constexpr CostModel kGpuCostModel = {
    .surrounds_products = true,
    .max_stencil_cost = std::numeric_limits<int>::max(),
    .least_shared_axis = 0};

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_SCHEDULE_COST_MODEL_H_
