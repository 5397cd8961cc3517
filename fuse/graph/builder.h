// Adds nodes to a graph. C++, C, gemops.arrays and PyTorch all end up here.
//
// The builder has no rules for dtypes, broadcasting or strides. It asks each op
// by Infer(), and records the question in the graph's ShapeEnv, which asks
// again for a call with other sizes or numbers.

#ifndef GEMOPS_FUSE_GRAPH_BUILDER_H_
#define GEMOPS_FUSE_GRAPH_BUILDER_H_

#include <functional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "gemops/device/stream.h"
#include "gemops/fuse/graph/arguments.h"
#include "gemops/fuse/graph/graph.h"

namespace gemops::fuse {

// Finds a view, a layout or a fact from one call's sizes and numbers. It gives
// tensors, numbers and lists of those.
using ShapeRule = absl::StatusOr<Value> (*)(const StepArguments& arguments);

class GraphBuilder {
 public:
  // Unless `fuses`, every node is left to its op's own kernel.
  GraphBuilder(const Stream& stream, bool fuses, Graph& graph)
      : stream_(stream), fuses_(fuses), graph_(graph) {}

  // Names the nodes that follow.
  void StartStep(std::string_view name) { name_ = name; }

  // What `rule` gives, symbolically.
  absl::StatusOr<SymValue> Apply(ShapeRule rule, SymValue::List arguments);

  // The result of a row of the op table that `infers`, or a list of its two.
  absl::StatusOr<SymValue> Call(const Op& op, SymValue::List arguments);
  // The same, but a reduction is not fused.
  absl::StatusOr<SymValue> CallUnfused(const Op& op, SymValue::List arguments);

  // A new tensor of that layout. `source` broadcasts to it.
  SymTensor Fill(const SymNumber& number, SymTensor layout);
  SymTensor Copy(const SymTensor& source, SymTensor layout);

  // 0, 1, 2 and so on, in the layout of a dense vector of ints.
  SymTensor Iota(SymTensor layout);

  // `source` itself if it has that dtype, else a copy that is laid out like it.
  absl::StatusOr<SymTensor> Cast(const SymTensor& source, DType dtype);

  // Adds a node, whose result is only a layout so far, and returns that result.
  SymTensor Add(Node node);

  // Gives the latest node another layout.
  SymTensor Relayout(SymTensor layout);

  const Node& NodeOf(const SymTensor& tensor) const {
    return graph_.nodes[tensor.node];
  }
  absl::Span<const Node> nodes() const { return graph_.nodes; }
  const Stream& stream() const { return stream_; }

 private:
  using Function =
      std::function<absl::StatusOr<Value>(const Stream&, const Value::List&)>;

  // Makes symbols of `hint`, which `function` gave for the hints of
  // `arguments`.
  absl::StatusOr<SymValue> Symbolize(const Value& hint, Function function,
                                     SymValue::List arguments);

  absl::StatusOr<SymValue> AddCall(const Op& op, SymValue::List arguments,
                                   bool fuses);
  SymValue AddMap(const MapCall& call, const SymValue::List& inferred);
  SymTensor AddUnfused(OpCall call, SymTensor layout);

  const Stream& stream_;
  const bool fuses_;
  Graph& graph_;
  std::string_view name_;
};

// What a call would return. Its views have placeholders for addresses.
absl::StatusOr<Inference> InferOn(const Op& op, const Stream& stream,
                                  const Value::List& values);

// The row of that name with one output, which must exist.
const Op& OpNamed(std::string_view name);

// Shape rules that several steps need. (a, [dtype]) gives the layout that
// torch.empty_like would.
absl::StatusOr<Value> LayoutLike(const StepArguments& arguments);

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_GRAPH_BUILDER_H_
