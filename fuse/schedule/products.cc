#include "gemops/fuse/schedule/products.h"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "gemops/ops/matvec.h"

namespace gemops::fuse {
namespace {

// These bound the searches, which keeps scheduling linear.
constexpr size_t kMostEpilogueSteps = 32;
constexpr int kFurthestPrologue = 8;

// For each node, the nodes or the launches that read it, in order and once
// each.
using Readers = std::vector<std::vector<int>>;

void AddReader(int reader, std::vector<int>& readers) {
  if (readers.empty() || readers.back() != reader) readers.push_back(reader);
}

// Takes in the products' users in the graph's order, for as long as they are
// pointwise. The answer is the last at which no other is still needed.
int FindLastStep(const Graph& graph, const Readers& users,
                 const std::vector<bool>& is_result,
                 const std::vector<int>& products) {
  const SymInt count = ProductOf(graph.nodes[products.front()].result.sizes);
  std::set<int> waiting;
  const auto take = [&](int node) {
    if (is_result[node] || users[node].size() > kMostEpilogueSteps) {
      return false;
    }
    waiting.insert(users[node].begin(), users[node].end());
    return true;
  };
  if (!std::ranges::all_of(products, take)) return -1;

  int last_step = -1;
  // A cast alone is as cheap in the kernel that uses it.
  bool computes = false;
  for (size_t steps = 0; steps < kMostEpilogueSteps && !waiting.empty();
       ++steps) {
    const int next = waiting.extract(waiting.begin()).value();
    const Node& node = graph.nodes[next];
    if ((!node.As<MapNode>() && !node.As<CopyNode>()) ||
        ProductOf(node.result.sizes) != count) {
      break;
    }
    computes |= node.As<MapNode>() != nullptr;
    if (computes && waiting.empty()) last_step = next;
    if (!take(next)) break;
  }
  return last_step;
}

bool HasAnyOf(const std::vector<int>& nodes, const std::vector<int>& others) {
  return std::ranges::find_first_of(nodes, others) != nodes.end();
}

// Gives `to` the reads and writes of `from`, which is left to be dropped.
void MoveAccesses(ScheduledLaunch& from, ScheduledLaunch& to) {
  to.reads.insert(to.reads.end(), from.reads.begin(), from.reads.end());
  to.writes.insert(to.writes.end(), from.writes.begin(), from.writes.end());
  from = {};
}

// The map that alone reads a launch's products, or -1.
int FindEpilogue(const std::vector<ScheduledLaunch>& launches,
                 const Readers& readers, const std::vector<bool>& is_result,
                 const std::vector<int>& products) {
  const std::vector<int>& of_first = readers[products.front()];
  const auto has_same_reader = [&](int node) {
    return !is_result[node] && readers[node] == of_first;
  };
  if (of_first.size() != 1 || !std::ranges::all_of(products, has_same_reader)) {
    return -1;
  }
  const ScheduledLaunch& reader = launches[of_first.front()];
  return reader.is_fused() && !reader.writes.empty() &&
                 reader.kernel.traversal == Traversal::kMap
             ? of_first.front()
             : -1;
}

// The kernel of rows that writes the input of launch `at`, and that can wait
// until then; or -1.
int FindPrologue(const Graph& graph,
                 const std::vector<ScheduledLaunch>& launches, int at) {
  const ScheduledLaunch& own = launches[at];
  const int input = graph.nodes[own.products.front()].As<ProductNode>()->input;
  const int first = std::max(at - kFurthestPrologue, 0);
  int writer = at - 1;
  while (writer >= first && !HasAnyOf(launches[writer].writes, {input})) {
    --writer;
  }
  if (writer < first || !launches[writer].is_fused() ||
      launches[writer].kernel.traversal != Traversal::kRows) {
    return -1;
  }
  // What it writes is in memory only once the merged launch has ended.
  const std::vector<int>& written = launches[writer].writes;
  for (int between = writer + 1; between < at; ++between) {
    if (HasAnyOf(launches[between].reads, written)) return -1;
  }
  const auto is_written = [&](int node) { return HasAnyOf(written, {node}); };
  const bool reads_only_input =
      std::ranges::count_if(own.reads, is_written) == std::ssize(own.products);
  return reads_only_input ? writer : -1;
}

}  // namespace

std::vector<ProductGroup> FindProductGroups(
    const Graph& graph, const std::vector<bool>& is_result) {
  std::vector<ProductGroup> groups;
  std::unordered_map<int, size_t> latest_of_input;
  for (int node = 0; node < std::ssize(graph.nodes); ++node) {
    const auto* product = graph.nodes[node].As<ProductNode>();
    if (product == nullptr) continue;
    const auto can_join = [&](const ProductGroup& group) {
      const auto is_ready = [&](const SymTensor& operand) {
        return operand.node < group.products.front();
      };
      return group.products.size() < matvec::kMostProducts &&
             std::ranges::all_of(graph.nodes[node].operands, is_ready);
    };
    const auto [latest, is_first] = latest_of_input.try_emplace(product->input);
    if (is_first || !can_join(groups[latest->second])) {
      latest->second = groups.size();
      groups.emplace_back();
    }
    groups[latest->second].products.push_back(node);
  }
  if (groups.empty()) return groups;

  Readers users(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    for (const SymTensor& operand : node.operands) {
      AddReader(node.result.node, users[operand.node]);
    }
  }
  for (ProductGroup& group : groups) {
    group.last_step = FindLastStep(graph, users, is_result, group.products);
  }
  return groups;
}

void MergeAroundProducts(const Graph& graph, const std::vector<bool>& is_result,
                         std::vector<ScheduledLaunch>& launches) {
  Readers readers(graph.nodes.size());
  for (int i = 0; i < std::ssize(launches); ++i) {
    for (const int node : launches[i].reads) AddReader(i, readers[node]);
  }
  // A map that reads several launches' products joins the latest of them.
  for (int i = static_cast<int>(launches.size()) - 1; i >= 0; --i) {
    if (launches[i].products.empty()) continue;
    int at = FindEpilogue(launches, readers, is_result, launches[i].products);
    if (at >= 0) {
      launches[at].products = std::move(launches[i].products);
      MoveAccesses(launches[i], launches[at]);
    } else {
      at = i;
    }
    if (const int writer = FindPrologue(graph, launches, at); writer >= 0) {
      launches[at].prologue = std::move(launches[writer].kernel);
      MoveAccesses(launches[writer], launches[at]);
    }
  }
  std::erase_if(launches, [](const ScheduledLaunch& launch) {
    return launch.writes.empty();
  });
}

}  // namespace gemops::fuse
