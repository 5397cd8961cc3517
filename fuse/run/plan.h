// All that compiling a function gives, short of one call's sizes and numbers.

#ifndef GEMOPS_FUSE_RUN_PLAN_H_
#define GEMOPS_FUSE_RUN_PLAN_H_

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "gemops/fuse/graph/build.h"
#include "gemops/fuse/kernel/liveness.h"
#include "gemops/fuse/schedule/schedule.h"

namespace gemops::fuse {

// It serves every call that passes the guards of its graph's ShapeEnv. Any
// thread may use it.
struct Plan {
  // For a call of that signature. The plan refers to the function. `unifies` is
  // as in ShapeEnv.
  static absl::StatusOr<std::shared_ptr<const Plan>> Make(
      const Function& function, const Stream& stream,
      const Signature& signature, bool unifies = true);

  bool IsResult(int node) const {
    return lifetimes[node].last_read == Lifetime::kNever;
  }

  Graph graph;
  Schedule schedule;
  // For each node, in launches. A result's last read is never.
  std::vector<Lifetime> lifetimes = {};
  std::vector<int> inputs = {};  // The nodes of those that are tensors.
};

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_RUN_PLAN_H_
