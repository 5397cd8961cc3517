// The compiler's first form: a function's tensors, with their dtypes and their
// symbolic sizes and strides.
//
// Each node has the layout that its op would give its result, whether or not it
// is ever stored. A view is not a node: it is a SymTensor that refers to one.

#ifndef GEMOPS_FUSE_GRAPH_GRAPH_H_
#define GEMOPS_FUSE_GRAPH_GRAPH_H_

#include <cstdint>
#include <memory>
#include <string_view>
#include <variant>
#include <vector>

#include "gemops/fuse/graph/symbolic.h"
#include "gemops/fuse/graph/value.h"
#include "gemops/fuse/kernel/traversal.h"
#include "gemops/ops/infer.h"
#include "gemops/ops/op.h"

namespace gemops::fuse {

// The ways in which a node gets its elements. Its operands broadcast to it,
// except where noted.

// The function's input number `index`.
struct InputNode {
  int index;
};

// The same number everywhere, in the node's dtype.
struct FillNode {
  SymInt bits;
};

// A vector of ints, each of which is its own position.
struct IotaNode {};

// The operand, converted to the node's dtype.
struct CopyNode {};

// Output number `output` of a pointwise functor of the operands.
struct MapNode {
  Arithmetic arithmetic;
  SymDims parameters = {};  // The bits of each.
  int output = 0;
};

// The operands, one after another along `dim`.
struct ConcatNode {
  int dim;
  std::vector<SymInt> ends = {};  // Where each operand ends along it.
};

// Each operand fills the box of its own sizes that begins at its `starts`. The
// boxes do not overlap, and the rest has the number with these bits.
struct PasteNode {
  std::vector<SymDims> starts;
  SymInt background;
};

// Operand 0 is a table, and operand 1 has indices. Each moves the address in
// the table by `stride` bytes, and is checked against `size`.
struct GatherNode {
  SymInt size;
  SymInt stride;
  bool wraps;  // Whether negative indices count from the end.
};

// A reduction sees its operand as a matrix with rows of `inner` elements, and
// reduces either each row or each column. It cuts those into pieces of `piece`
// elements, and gives the totals as [pieces, rows or columns]. They are
// float32, float64 or int64, to which it first converts the elements.
struct ReduceNode {
  ReduceOp op;
  OpKernel reducer;
  Traversal traversal;
  Dims order;  // The operand's dims in the matrix, innermost first.
  SymInt inner;
  SymInt piece;
  // For sums of columns: whether their pieces suit a kernel of whole rows.
  bool may_join_rows = false;
};

// A skinny product of node `input` and other operands, as its OpCall says.
struct ProductNode {
  int input;
};

// Only the op's own kernel can compute it.
struct UnfusedNode {};

// How to compute a node by its op's own kernel.
struct OpCall {
  const Op* op = nullptr;  // Null if a fused kernel must compute the node.
  SymValue::List arguments = {};
  size_t output = 0;
};

struct Node {
  template <class Kind>
  const Kind* As() const {
    return std::get_if<Kind>(&kind);
  }

  // Whether a kernel can compute any one of its elements where that is needed.
  bool is_elementwise() const {
    return !As<InputNode>() && !As<ReduceNode>() && !As<ProductNode>() &&
           !As<UnfusedNode>();
  }

  std::variant<InputNode, FillNode, IotaNode, CopyNode, MapNode, ConcatNode,
               PasteNode, GatherNode, ReduceNode, ProductNode, UnfusedNode>
      kind;
  SymTensor result;  // All of it. Only an input's may have gaps or an offset.
  std::vector<SymTensor> operands = {};
  OpCall call = {};
  std::string_view name = {};  // Of the step that it comes from.
};

struct Graph {
  std::unique_ptr<ShapeEnv> env;
  // Operands come before their users.
  std::vector<Node> nodes = {};
  // Each has every element of a different node, which is not an input.
  std::vector<SymTensor> results = {};
};

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_GRAPH_GRAPH_H_
