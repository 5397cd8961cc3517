#include "gemops/fuse/run/plan.h"

#include <algorithm>
#include <utility>

#include "absl/types/span.h"
#include "gemops/device/status_macros.h"
#include "gemops/fuse/kernel/back_end.h"

namespace gemops::fuse {

absl::StatusOr<std::shared_ptr<const Plan>> Plan::Make(
    const Function& function, const Stream& stream, const Signature& signature,
    bool unifies) {
  const bool fuses = stream.device().is_cpu() || AcceleratorHasFusedKernels();
  GEMOPS_DECLARE_OR_RETURN(
      graph, BuildGraph(function, stream, signature, {fuses, unifies}));
  Schedule schedule = ScheduleOf(
      graph, stream.device().is_cpu() ? kCpuCostModel : kGpuCostModel);
  graph.env->Freeze();

  Plan plan = {std::move(graph), std::move(schedule)};
  const std::vector<Node>& nodes = plan.graph.nodes;
  const std::vector<ScheduledLaunch>& launches = plan.schedule.launches;
  plan.lifetimes = FindLifetimes(
      nodes.size(), launches.size(),
      [&](int i) { return absl::MakeConstSpan(launches[i].reads); },
      [&](int i) { return absl::MakeConstSpan(launches[i].writes); });
  // A launch may write a node that nothing reads, beside others that are read.
  for (Lifetime& lifetime : plan.lifetimes) {
    if (lifetime.first_write == Lifetime::kNever) continue;
    lifetime.last_read = std::max(lifetime.last_read, lifetime.first_write);
  }
  for (const SymTensor& result : plan.graph.results) {
    plan.lifetimes[result.node].last_read = Lifetime::kNever;
  }
  for (const Node& node : nodes) {
    if (node.As<InputNode>()) plan.inputs.push_back(node.result.node);
  }
  return std::make_shared<const Plan>(std::move(plan));
}

}  // namespace gemops::fuse
