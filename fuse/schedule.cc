#include "gemops/fuse/schedule.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "gemops/fuse/group.h"

namespace gemops::fuse {
namespace {

// The most parts that cats may cut one node into.
constexpr size_t kMaxParts = 8;
// How many of the latest groups a member may join, besides its producer's.
constexpr int kLookBack = 8;

int WeightOf(const Node& node, absl::Span<const Standing> standings) {
  constexpr int kHeaviest = 1000;
  if (!node.is_elementwise()) return 0;
  int weight = node.kind == Node::Kind::kGather ? 1 : 0;
  if (node.kind == Node::Kind::kMap) {
    const std::string_view sheet = node.arithmetic.sheet;
    const bool is_light = sheet.ends_with("/arithmetic-inl.h") ||
                          node.spec.dtype == DType::kBool ||
                          node.arithmetic.selects;
    weight = is_light ? 1 : 8;
  }
  for (const View& operand : node.operands) {
    weight += standings[Place::Of(operand).node].weight;
  }
  return std::min(weight, kHeaviest);
}

class Scheduler {
 public:
  explicit Scheduler(const Graph& graph)
      : graph_(graph),
        standings_(graph.nodes.size()),
        is_result_(graph.nodes.size()) {
    schedule_.reasons.resize(graph.nodes.size());
    for (size_t i = 0; i < graph.nodes.size(); ++i) {
      const Node& node = graph.nodes[i];
      standings_[i].weight = WeightOf(node, standings_);
      if (node.kind == Node::Kind::kInput ||
          std::ranges::count(node.spec.sizes, 0) > 0) {
        standings_[i].stored_by = -1;
      }
    }
    for (const View& result : graph.results) {
      is_result_[Place::Of(result).node] = true;
    }
  }

  Schedule Run() && {
    for (int node = 0; node < std::ssize(graph_.nodes); ++node) {
      if (is_result_[node]) {
        Store({node, "it is a result"});
      } else if (!graph_.nodes[node].is_elementwise()) {
        Store({node, "a later pass reads it"});
      }
    }
    DropUnread();
    return std::move(schedule_);
  }

 private:
  int next_action() const { return static_cast<int>(schedule_.actions.size()); }
  bool IsStored(int node) const {
    return standings_[node].stored_by != Standing::kNever;
  }

  void Store(MustStore first) {
    for (std::vector<MustStore> waiting = {first}; !waiting.empty();) {
      const auto [node, reason] = waiting.back();
      const std::optional<MustStore> before =
          IsStored(node) ? std::nullopt : TryToStore(node);
      if (before) {
        waiting.push_back(*before);
        continue;
      }
      if (schedule_.reasons[node].empty()) schedule_.reasons[node] = reason;
      waiting.pop_back();
    }
  }

  // These two return what must be stored first, if they fail.

  std::optional<MustStore> TryWhole(int node) {
    Action action = {.whole = node};
    for (const View& operand : graph_.nodes[node].operands) {
      action.reads.push_back(Place::Of(operand).node);
      if (IsStored(action.reads.back())) continue;
      return MustStore{action.reads.back(), "an op that runs whole reads it"};
    }
    standings_[node].stored_by = next_action();
    schedule_.actions.push_back(std::move(action));
    members_.emplace_back();
    return std::nullopt;
  }

  std::optional<MustStore> TryToStore(int node) {
    const Node& own = graph_.nodes[node];
    const auto is_stored = [&](const View& operand) {
      return IsStored(Place::Of(operand).node);
    };
    if (own.kind == Node::Kind::kWhole ||
        (own.kind == Node::Kind::kCat &&
         std::ranges::all_of(own.operands, is_stored))) {
      return TryWhole(node);
    }

    std::vector<Member> parts = {Member::Whole(graph_, node)};
    std::vector<Program> programs;
    while (programs.size() < parts.size()) {
      const Member& part = parts[programs.size()];
      Outcome outcome = BuildGroup(graph_, standings_, {part}, next_action());
      if (auto* built = std::get_if<Built>(&outcome)) {
        programs.push_back(std::move(built->program));
        continue;
      }
      const auto* cut = std::get_if<MustCut>(&outcome);
      if (cut != nullptr && parts.size() < kMaxParts) {
        parts[programs.size()] = cut->parts[0];
        parts.insert(parts.begin() + std::ssize(programs) + 1, cut->parts[1]);
        continue;
      }
      const MustStore first = cut != nullptr
                                  ? MustStore{cut->cat, "it has many seams"}
                                  : std::get<MustStore>(outcome);
      return first.node == node ? TryWhole(node) : first;
    }

    int last = 0;
    for (size_t i = 0; i < parts.size(); ++i) {
      last = std::max(last, Seat(parts[i], std::move(programs[i])));
    }
    standings_[node].stored_by = last;
    return std::nullopt;
  }

  // Returns the action that gives `member`, whose program alone is `alone`.
  int Seat(const Member& member, Program alone) {
    int earliest = 0;
    for (const Instruction& each : alone.instructions) {
      if (each.kind != Instruction::Kind::kLoad) continue;
      earliest = std::max(earliest, standings_[each.access.node].stored_by);
    }
    for (int action = earliest; action < next_action();
         action = std::max(action + 1, next_action() - kLookBack)) {
      if (Join(member, action)) return action;
    }
    schedule_.actions.push_back({std::move(alone)});
    members_.push_back({member});
    return next_action() - 1;
  }

  bool Join(const Member& member, int action) {
    if (schedule_.actions[action].is_whole()) return false;
    std::vector<Member>& members = members_[action];
    members.push_back(member);
    Outcome outcome = BuildGroup(graph_, standings_, members, action);
    auto* built = std::get_if<Built>(&outcome);
    if (built == nullptr || !built->is_connected) {
      members.pop_back();
      return false;
    }
    schedule_.actions[action].program = std::move(built->program);
    return true;
  }

  // What was stored for a group that then joined its producer is never read.
  void DropUnread() {
    std::vector<bool> is_read = is_result_;
    for (size_t i = schedule_.actions.size(); i-- > 0;) {
      Action& action = schedule_.actions[i];
      if (action.is_whole()) {
        if (is_read[action.whole]) action.writes = {action.whole};
      } else {
        KeepStoresOf(is_read, action);
      }
      if (action.writes.empty()) continue;
      for (const int node : action.reads) is_read[node] = true;
    }
    std::erase_if(schedule_.actions,
                  [](const Action& action) { return action.writes.empty(); });
  }

  static void KeepStoresOf(const std::vector<bool>& is_read, Action& group) {
    for (Instruction& each : group.program.instructions) {
      if (each.kind == Instruction::Kind::kLoad || each.access.node < 0) {
        continue;
      }
      if (is_read[each.access.node]) {
        group.writes.push_back(each.access.node);
      } else {
        each.access = {};
      }
    }
    group.program.Tidy();
    for (const Instruction& each : group.program.instructions) {
      if (each.kind != Instruction::Kind::kLoad) continue;
      group.reads.push_back(each.access.node);
    }
  }

  const Graph& graph_;
  std::vector<Standing> standings_;
  std::vector<bool> is_result_;
  std::vector<std::vector<Member>> members_;  // For each action.
  Schedule schedule_;
};

}  // namespace

Schedule ScheduleOf(const Graph& graph) { return Scheduler(graph).Run(); }

}  // namespace gemops::fuse
