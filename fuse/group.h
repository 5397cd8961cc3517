// Turning some of a graph's results into one program.
//
// Each member is followed back to memory. A view on the way becomes strides,
// and may need an axis split; a cat must be met inside one of its operands.

#ifndef GEMOPS_FUSE_GROUP_H_
#define GEMOPS_FUSE_GROUP_H_

#include <cstdint>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/types/span.h"
#include "gemops/fuse/graph.h"
#include "gemops/fuse/program.h"

namespace gemops::fuse {

// A group that would have more is split.
inline constexpr int kMaxSteps = 64;
inline constexpr int kMaxAccesses = 32;

// What a group gives: a box of a node's elements, or a fold's totals.
struct Member {
  static Member Whole(const Graph& graph, int node);

  int node;
  // The box, innermost first. For a fold, the elements of its operand.
  Dims sizes;
  Access access;
};

struct Built {
  Program program;
  // Whether the last member shares elements with those before it.
  bool is_connected;
};

// The group can be built once `node` is in memory.
struct MustStore {
  int node;
  std::string_view reason;
};

// The only member must be computed in these two parts.
struct MustCut {
  int cat;
  Member parts[2];
};

// The members do not walk the same elements.
struct Misfit {};

using Outcome = std::variant<Built, MustStore, MustCut, Misfit>;

// What is known of each node, while groups are being formed.
struct Standing {
  static constexpr int kNever = 1 << 30;

  // The action that stores it: -1 for an input.
  int stored_by = kNever;
  // Roughly the instructions that one element of it takes.
  int weight = 0;
};

// The program for `members`, as the plan's action number `action`.
Outcome BuildGroup(const Graph& graph, absl::Span<const Standing> standings,
                   absl::Span<const Member> members, int action);

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_GROUP_H_
