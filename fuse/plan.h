#ifndef GEMOPS_FUSE_PLAN_H_
#define GEMOPS_FUSE_PLAN_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "gemops/device/stream.h"
#include "gemops/fuse/engine.h"
#include "gemops/fuse/graph.h"
#include "gemops/fuse/schedule.h"
#include "gemops/ops/operand.h"
#include "gemops/ops/output.h"

namespace gemops::fuse {

// A graph that is ready to run, for any inputs like those it was traced with.
class Plan {
 public:
  Plan(Graph graph, const Stream& stream);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  absl::Status Run(const Stream& stream, absl::Span<const Operand> inputs,
                   absl::Span<const Output> outs) const;

  std::string Explain() const;

 private:
  class Call;

  // Whether node `result` may be written over node `input`, which has the same
  // layout.
  bool MayOverwrite(int result, int input) const;

  // Fills `borrowers_`, given the first action that writes each node.
  void ChooseBorrowers(const std::vector<int>& first_writes);

  const Graph graph_;
  const Schedule schedule_;
  std::vector<Runner> runners_;  // For each action that is a group.
  std::vector<int> inputs_;      // Their nodes.
  std::vector<TensorSpec> results_;
  // For each node that is neither of those, the last action that needs it.
  std::vector<int> last_uses_;
  // The first action that writes any result, or else the number of actions.
  int first_result_action_;
  // For each result, the temporaries that use its memory before it is written.
  std::vector<std::vector<int>> borrowers_;
};

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_PLAN_H_
