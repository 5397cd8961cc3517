// A function for inputs of known dtypes and layouts.
//
// Each node has the layout that its op would give it, at an address that is
// never read. So a view of a node is an ordinary View, ops check and infer as
// they always do, and an address tells which element of which node is meant.

#ifndef GEMOPS_FUSE_GRAPH_H_
#define GEMOPS_FUSE_GRAPH_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "gemops/engines/gather/bounds.h"
#include "gemops/fuse/form.h"
#include "gemops/fuse/recording.h"
#include "gemops/ops/map_call.h"
#include "gemops/ops/op.h"

namespace gemops::fuse {

// Every buffer starts at a multiple of this. An input that does not is taken to
// start that much further into its node.
inline constexpr int64_t kAlignment = 16;

struct Place {
  static constexpr int kBits = 41;
  static constexpr int64_t kReach = int64_t{1} << (kBits - 1);
  static constexpr int64_t kFirst = int64_t{1} << 62;  // Above all memory.
  static constexpr int kMaxNodes = (kFirst >> kBits) - 1;

  // The node is negative for a view of real memory.
  static Place Of(const View& view) {
    const int64_t address = reinterpret_cast<int64_t>(view.data()) - kFirst;
    const int64_t node = (address + kReach) >> kBits;
    return {static_cast<int>(node), address - node * 2 * kReach};
  }
  void* address() const {
    return reinterpret_cast<void*>(kFirst + (int64_t{node} << kBits) + offset);
  }

  int node;
  int64_t offset;  // In bytes.
};

// A fold sees its operand as [outer, inner]. It cuts the folded one of those
// into pieces, and gives float32 totals as [pieces, kept].
struct Folding {
  Merge merge = Merge::kSum;
  Form form = Form::kMap;
  Dims order;  // The operand's dims, from the innermost.
  int64_t inner = 1;
  int64_t piece = 1;
};

struct Node {
  enum class Kind : uint8_t {
    kInput,
    kFill,    // `number` everywhere.
    kMap,     // Output `index` of `arithmetic`.
    kCopy,    // Its operand, in its own dtype and layout.
    kCat,     // Its operands along dim `index`. It can also run whole.
    kGather,  // Its first operand, moved along `bounds` by its second.
              // Likewise.
    kFold,    // As `folding` says.
    kWhole,   // What `op` gives for `arguments`, by its own kernel.
  };

  // Whether any element can be computed where it is needed.
  bool is_elementwise() const {
    return kind == Kind::kFill || kind == Kind::kMap || kind == Kind::kCopy ||
           kind == Kind::kCat || kind == Kind::kGather;
  }

  Kind kind;
  TensorSpec spec;
  std::vector<View> operands = {};
  std::string_view name = {};  // Of its step.
  int index = 0;               // For kInput, which.
  Immediate number = {};
  Arithmetic arithmetic = {};
  Folding folding = {};
  gemops::index::Bounds bounds = {};
  const Op* op = nullptr;
  std::vector<Value> arguments = {};
};

struct Graph {
  // Operands come before their users.
  std::vector<Node> nodes;
  // Each is the whole of a different node, which is no input.
  std::vector<View> results;
};

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_GRAPH_H_
