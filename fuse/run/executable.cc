#include "gemops/fuse/run/executable.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/strings/str_cat.h"
#include "gemops/ops/layout.h"

namespace gemops::fuse {
namespace {

// Only so many results lend their memory, which keeps choosing among them
// linear.
constexpr size_t kMaxLenders = 64;

// Fewer launches would not be worth compiling a kernel that they can share.
constexpr int kLeastIndependentMaps = 6;

// Of a node that is not an input, and so is dense.
size_t BytesOf(const TensorRef& result) {
  return CountOf(result.sizes) * SizeOf(result.dtype);
}

}  // namespace

Executable::Executable(std::shared_ptr<const Plan> plan,
                       const Bindings& bindings, const Stream& stream)
    : plan_(std::move(plan)),
      launches_(plan_->schedule.launches.size()),
      first_result_launch_(static_cast<int>(launches_.size())) {
  const std::vector<Node>& nodes = plan_->graph.nodes;
  if (!stream.device().is_cpu()) FindIndependentMaps();
  for (size_t i = 0; i < launches_.size(); ++i) {
    launches_[i].compiled.emplace(plan_->graph, plan_->schedule.launches[i],
                                  i == 0, launches_[i].independent_maps > 0,
                                  bindings, stream);
  }
  for (int node = 0; node < std::ssize(nodes); ++node) {
    const auto [first_write, last_read] = plan_->lifetimes[node];
    if (first_write == Lifetime::kNever) continue;
    const Buffer buffer = {node,
                           BytesOf(Evaluate(nodes[node].result, bindings))};
    launches_[first_write].starts.push_back(buffer);
    if (plan_->IsResult(node)) {
      first_result_launch_ = std::min(first_result_launch_, first_write);
    } else {
      launches_[last_read].ends.push_back(buffer);
    }
  }
  for (const SymTensor& result : plan_->graph.results) {
    const TensorRef tensor = Evaluate(result, bindings);
    results_.push_back({tensor, SpecOf(tensor)});
  }
  ChooseBorrowers();
}

// Maps that read only inputs and write only results cannot depend on one
// another, unless a result replaces an input. Each run checks that.
void Executable::FindIndependentMaps() {
  const auto is_input = [&](int node) {
    return plan_->graph.nodes[node].As<InputNode>() != nullptr;
  };
  const auto suits = [&](const ScheduledLaunch& launch) {
    return launch.is_fused() && launch.kernel.traversal == Traversal::kMap &&
           std::ranges::all_of(launch.reads, is_input) &&
           std::ranges::all_of(launch.writes,
                               [&](int node) { return plan_->IsResult(node); });
  };
  const std::vector<ScheduledLaunch>& all = plan_->schedule.launches;
  for (auto first = all.begin(); first != all.end();) {
    first = std::find_if(first, all.end(), suits);
    const auto end = std::find_if_not(first, all.end(), suits);
    const bool is_long = end - first >= kLeastIndependentMaps;
    for (; first != end; ++first) {
      if (is_long) {
        launches_[first - all.begin()].independent_maps =
            static_cast<int>(end - first);
      }
    }
  }
  if (std::ranges::none_of(launches_, &Launch::independent_maps)) return;
  first_reads_.assign(plan_->graph.nodes.size(), static_cast<int>(all.size()));
  for (int launch = static_cast<int>(all.size()); launch-- > 0;) {
    for (const int node : all[launch].reads) first_reads_[node] = launch;
  }
}

// This goes backwards, so that each result's borrowers follow one another
// closely right up to the launch that writes it.
void Executable::ChooseBorrowers() {
  // For each lender, the launch before which its memory is still unused.
  std::vector<int> idle_before;
  for (const Result& result :
       absl::MakeSpan(results_).subspan(0, kMaxLenders)) {
    idle_before.push_back(plan_->lifetimes[result.tensor.node].first_write);
  }
  for (int launch = static_cast<int>(launches_.size()) - 1;
       launch > first_result_launch_; --launch) {
    for (const Buffer& temporary : launches_[launch].ends) {
      const int first_write = plan_->lifetimes[temporary.node].first_write;
      // Before that launch, the outputs do not exist yet.
      if (first_write < first_result_launch_) continue;
      for (size_t i = 0; i < idle_before.size(); ++i) {
        if (launch >= idle_before[i] ||
            temporary.bytes > BytesOf(results_[i].tensor)) {
          continue;
        }
        results_[i].borrowers.push_back(temporary.node);
        idle_before[i] = first_write;
        break;
      }
    }
  }
}

bool Executable::MayOverwrite(int result, int input) const {
  const int first_write = plan_->lifetimes[result].first_write;
  const int last_read = plan_->lifetimes[input].last_read;
  if (last_read != first_write) return last_read < first_write;

  // One launch does both. A map stores last, so that is safe if each element of
  // the input is read only for the element of the result that replaces it.
  const ScheduledLaunch& scheduled = plan_->schedule.launches[first_write];
  const Kernel& kernel = launches_[first_write].compiled->kernel();
  if (!scheduled.is_fused() || kernel.traversal != Traversal::kMap ||
      std::ranges::count(scheduled.writes, result) > 1) {
    return false;
  }
  const std::vector<Instruction>& all = kernel.instructions;
  Access in_place = std::ranges::find(all, result, [](const Instruction& each) {
                      return each.access.node;
                    })->access;
  in_place.node = input;
  const auto is_unsafe = [&](const Instruction& each) {
    // A plain copy reads its source only when it stores it.
    if (each.opcode == Opcode::kStore) {
      return all[each.operands[0]].access.node == input;
    }
    return each.opcode == Opcode::kGather ||
           (each.access.node == input &&
            (each.opcode != Opcode::kLoad || each.access != in_place));
  };
  return std::ranges::none_of(all, is_unsafe);
}

const CompiledLaunch* Executable::OnlyFusedLaunch() const {
  const bool is_one =
      launches_.size() == 1 && plan_->schedule.launches.front().is_fused();
  return is_one ? &*launches_.front().compiled : nullptr;
}

std::string Executable::Explain() const {
  const std::vector<Node>& nodes = plan_->graph.nodes;
  std::string text;
  for (size_t i = 0; i < launches_.size(); ++i) {
    const ScheduledLaunch& launch = plan_->schedule.launches[i];
    absl::StrAppend(&text, launches_[i].compiled->Describe(), "; reads ",
                    launch.reads.size(), ", writes ", launch.writes.size());
    for (const int node : launch.writes) {
      if (plan_->lifetimes[node].last_read <= static_cast<int>(i)) continue;
      if (plan_->IsResult(node)) continue;
      absl::StrAppend(&text, "; stores ", nodes[node].name, " because ",
                      plan_->schedule.reasons[node]);
    }
    text += '\n';
  }
  return text;
}

}  // namespace gemops::fuse
