#include "gemops/fuse/schedule/schedule.h"

#include <algorithm>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "gemops/fuse/schedule/group.h"
#include "gemops/fuse/schedule/products.h"

namespace gemops::fuse {
namespace {

// The most parts that concatenations may split one node into.
constexpr size_t kMaxParts = 8;
// How many of the latest kernels a member may join, besides its producer's.
constexpr int kLookBack = 8;

int RecomputeCost(const Node& node, absl::Span<const NodeState> states) {
  constexpr int kCostlyStep = 8;
  constexpr int kGreatest = 1000;
  if (!node.is_elementwise()) return 0;
  int cost = node.As<GatherNode>() || node.As<PasteNode>() ? 1 : 0;
  if (const auto* map = node.As<MapNode>()) {
    const bool is_cheap = map->arithmetic.cheap || map->arithmetic.selects ||
                          node.result.dtype == DType::kBool;
    cost = is_cheap ? 1 : kCostlyStep;
  }
  for (const SymTensor& operand : node.operands) {
    cost += states[operand.node].recompute_cost;
  }
  return std::min(cost, kGreatest);
}

bool NeedsNoMemory(const Node& node, absl::Span<const NodeState> states) {
  return node.is_elementwise() &&
         std::ranges::all_of(node.operands, [&](const SymTensor& operand) {
           return states[operand.node].needs_no_memory;
         });
}

// Whether no member can join a kernel, since each adds an access.
bool IsFull(const SymKernel& kernel) {
  return std::ranges::count_if(kernel.instructions,
                               &SymInstruction::has_access) >= kMaxAccesses;
}

class Scheduler {
 public:
  Scheduler(const Graph& graph, const CostModel& costs)
      : graph_(graph),
        costs_(costs),
        states_(graph.nodes.size()),
        is_result_(graph.nodes.size()) {
    schedule_.reasons.resize(graph.nodes.size());
    for (size_t i = 0; i < graph.nodes.size(); ++i) {
      const Node& node = graph.nodes[i];
      states_[i].recompute_cost = RecomputeCost(node, states_);
      states_[i].needs_no_memory = NeedsNoMemory(node, states_);
      if (node.As<InputNode>() || ProductOf(node.result.sizes) == 0) {
        states_[i].stored_by = -1;
      }
    }
    for (const SymTensor& result : graph.results) {
      is_result_[result.node] = true;
    }
    for (const ProductGroup& group : FindProductGroups(graph, is_result_)) {
      for (const int node : group.products) {
        products_with_[node] = group.products;
      }
      if (costs.surrounds_products && group.last_step >= 0) {
        last_steps_.insert(group.last_step);
      }
    }
  }

  Schedule Run() && {
    for (int node = 0; node < std::ssize(graph_.nodes); ++node) {
      if (is_result_[node]) {
        Store({node, "it is a result"});
      } else if (!graph_.nodes[node].is_elementwise()) {
        Store({node, "a later pass reads it"});
      } else if (last_steps_.contains(node)) {
        Store({node, "it ends an epilogue"});
      }
    }
    DropUnreadStores();
    if (costs_.surrounds_products && !products_with_.empty()) {
      MergeAroundProducts(graph_, is_result_, schedule_.launches);
    }
    return std::move(schedule_);
  }

 private:
  int next_launch() const {
    return static_cast<int>(schedule_.launches.size());
  }
  bool IsStored(int node) const {
    return states_[node].stored_by != NodeState::kNotStored;
  }

  // Stores a node, after whatever turns out to have to be stored before it.
  void Store(MustStore first) {
    for (std::vector<MustStore> waiting = {first}; !waiting.empty();) {
      const auto [node, reason] = waiting.back();
      const std::vector<MustStore> before =
          IsStored(node) ? std::vector<MustStore>() : TryToStore(node);
      if (!before.empty()) {
        waiting.insert(waiting.end(), before.rbegin(), before.rend());
        continue;
      }
      if (schedule_.reasons[node].empty()) schedule_.reasons[node] = reason;
      waiting.pop_back();
    }
  }

  // These two return what must be stored first, if they fail.

  std::vector<MustStore> TryUnfused(int node) {
    ScheduledLaunch launch = {.writes = {node}};
    if (graph_.nodes[node].As<ProductNode>()) {
      launch.writes = launch.products = products_with_[node];
    } else {
      launch.unfused_node = node;
    }
    std::vector<MustStore> missing;
    for (const int written : launch.writes) {
      for (const SymTensor& operand : graph_.nodes[written].operands) {
        launch.reads.push_back(operand.node);
        if (!IsStored(operand.node)) {
          missing.push_back({operand.node, launch.products.empty()
                                               ? "an unfused op reads it"
                                               : "a product reads it"});
        }
      }
    }
    if (!missing.empty()) return missing;
    for (const int written : launch.writes) {
      states_[written].stored_by = next_launch();
    }
    schedule_.launches.push_back(std::move(launch));
    members_.emplace_back();
    return {};
  }

  std::vector<MustStore> TryToStore(int node) {
    const Node& own = graph_.nodes[node];
    const auto is_stored = [&](const SymTensor& operand) {
      return IsStored(operand.node);
    };
    // Its op's own kernel is the faster way to move what is in memory anyway.
    const bool only_moves = own.As<ConcatNode>() || own.As<PasteNode>();
    if (own.As<UnfusedNode>() || own.As<ProductNode>() || own.As<IotaNode>() ||
        (only_moves && std::ranges::all_of(own.operands, is_stored))) {
      return TryUnfused(node);
    }

    std::vector<Member> parts = {Member::Of(graph_, node)};
    std::vector<SymKernel> kernels;
    while (kernels.size() < parts.size()) {
      Outcome outcome = BuildKernel(graph_, costs_, states_,
                                    {parts[kernels.size()]}, next_launch());
      if (auto* built = std::get_if<Built>(&outcome)) {
        kernels.push_back(std::move(built->kernel));
        continue;
      }
      const auto* split = std::get_if<MustSplit>(&outcome);
      if (split != nullptr && parts.size() < kMaxParts) {
        parts[kernels.size()] = split->parts[0];
        parts.insert(parts.begin() + std::ssize(kernels) + 1, split->parts[1]);
        continue;
      }
      const MustStore first =
          split != nullptr ? MustStore{split->concat, "it has many seams"}
                           : std::get<MustStore>(outcome);
      return first.node == node ? TryUnfused(node) : std::vector{first};
    }

    int last = 0;
    for (size_t i = 0; i < parts.size(); ++i) {
      last = std::max(last, Assign(parts[i], std::move(kernels[i])));
    }
    states_[node].stored_by = last;
    return {};
  }

  // Chooses the launch that stores `member`, and returns its number. `alone` is
  // the member's kernel if it joins no other.
  int Assign(const Member& member, SymKernel alone) {
    int earliest = 0;
    for (const SymInstruction& each : alone.instructions) {
      if (each.reads_memory()) {
        earliest = std::max(earliest, states_[each.access.node].stored_by);
      }
    }
    for (int launch = earliest; launch < next_launch();
         launch = std::max(launch + 1, next_launch() - kLookBack)) {
      if (TryToJoin(member, launch)) return launch;
    }
    schedule_.launches.push_back({std::move(alone)});
    members_.push_back({member});
    return next_launch() - 1;
  }

  bool TryToJoin(const Member& member, int launch) {
    std::vector<Member>& members = members_[launch];
    const ScheduledLaunch& joined = schedule_.launches[launch];
    if (!joined.is_fused() || IsFull(joined.kernel)) return false;
    // An epilogue must stay a map of its products' elements.
    if (last_steps_.contains(members.front().node) ||
        last_steps_.contains(member.node)) {
      return false;
    }
    members.push_back(member);
    Outcome outcome = BuildKernel(graph_, costs_, states_, members, launch);
    auto* built = std::get_if<Built>(&outcome);
    if (built == nullptr || !built->shares_values) {
      members.pop_back();
      return false;
    }
    schedule_.launches[launch].kernel = std::move(built->kernel);
    return true;
  }

  // A node may have been stored for a reader that then joined the same kernel.
  // This goes backwards, keeps the stores that a later launch or the caller
  // reads, and fills in each launch's reads and writes.
  void DropUnreadStores() {
    std::vector<bool> is_read = is_result_;
    for (size_t i = schedule_.launches.size(); i-- > 0;) {
      ScheduledLaunch& launch = schedule_.launches[i];
      if (launch.is_fused()) {
        KeepStoresOf(is_read, launch);
      } else if (std::ranges::none_of(
                     launch.writes, [&](int node) { return is_read[node]; })) {
        launch.writes.clear();
      }
      if (launch.writes.empty()) continue;
      for (const int node : launch.reads) is_read[node] = true;
    }
    std::erase_if(schedule_.launches, [](const ScheduledLaunch& launch) {
      return launch.writes.empty();
    });
  }

  static void KeepStoresOf(const std::vector<bool>& is_read,
                           ScheduledLaunch& launch) {
    for (SymInstruction& each : launch.kernel.instructions) {
      if (!each.writes_memory()) continue;
      if (is_read[each.access.node]) {
        launch.writes.push_back(each.access.node);
      } else {
        each.access = {};
      }
    }
    launch.kernel.DropDeadInstructions();
    for (const SymInstruction& each : launch.kernel.instructions) {
      if (each.reads_memory()) launch.reads.push_back(each.access.node);
    }
  }

  const Graph& graph_;
  const CostModel costs_;
  std::vector<NodeState> states_;
  std::vector<bool> is_result_;
  std::vector<std::vector<Member>> members_;  // For each launch.
  // For each product, its group's. And the groups' last steps.
  std::unordered_map<int, std::vector<int>> products_with_;
  std::unordered_set<int> last_steps_;
  Schedule schedule_;
};

}  // namespace

Schedule ScheduleOf(const Graph& graph, const CostModel& costs) {
  return Scheduler(graph, costs).Run();
}

}  // namespace gemops::fuse
