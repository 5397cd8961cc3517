#ifndef GEMOPS_TESTS_FUSE_PLAN_OF_H_
#define GEMOPS_TESTS_FUSE_PLAN_OF_H_

#include <memory>
#include <utility>
#include <variant>

#include "gemops/fuse/run/plan.h"

namespace gemops::test {

// The plan for a call on the CPU, which must be valid.
inline std::shared_ptr<const fuse::Plan> PlanOf(
    const fuse::Function& function, absl::Span<const Operand> inputs) {
  fuse::Signature signature;
  fuse::Sign(Stream(), inputs, signature).IgnoreError();
  return fuse::Plan::Make(function, Stream(), signature).value();
}

// The same call's graph, and the schedule that a GPU would have for it.
inline std::pair<fuse::Graph, fuse::Schedule> ScheduleAsForGpu(
    const fuse::Function& function, absl::Span<const Operand> inputs) {
  fuse::Signature signature;
  fuse::Sign(Stream(), inputs, signature).IgnoreError();
  fuse::Graph graph =
      fuse::BuildGraph(function, Stream(), signature, {true, true}).value();
  for (fuse::Node& node : graph.nodes) {
    if (auto* reduce = std::get_if<fuse::ReduceNode>(&node.kind)) {
      reduce->may_join_rows = reduce->traversal == fuse::Traversal::kColumns;
    } else if (node.name == "iota") {
      node.kind = fuse::IotaNode();
    }
  }
  fuse::Schedule schedule = fuse::ScheduleOf(graph, fuse::kGpuCostModel);
  return {std::move(graph), std::move(schedule)};
}

}  // namespace gemops::test

#endif  // GEMOPS_TESTS_FUSE_PLAN_OF_H_
