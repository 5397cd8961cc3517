// Adds a graph's nodes, one step at a time.

#ifndef GEMOPS_FUSE_TRACER_H_
#define GEMOPS_FUSE_TRACER_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "gemops/device/stream.h"
#include "gemops/fuse/graph.h"

namespace gemops::fuse {

class Tracer {
 public:
  Tracer(const Stream& stream, Graph& graph) : stream_(stream), graph_(graph) {}

  // Names the nodes that follow.
  void StartStep(std::string_view name) { name_ = name; }

  View Add(Node node, int64_t offset = 0);

  // `value` is one element on the CPU.
  View Fill(const View& value, TensorSpec spec);

  // New memory; `source` broadcasts to it.
  View Copy(const View& source, TensorSpec spec);

  // `source` itself, if it has that dtype.
  View Cast(const View& source, DType dtype);

  // Any op of the table that a function may use.
  absl::StatusOr<Value> Call(std::string_view name,
                             std::vector<Value> arguments,
                             bool may_fold = true);

  const Node& NodeOf(const View& view) const {
    return graph_.nodes[Place::Of(view).node];
  }
  // Lays out the latest node anew.
  View Relaid(TensorSpec spec);

  const Stream& stream() const { return stream_; }

 private:
  absl::StatusOr<Value> AddMap(const MapCall& call);
  View AddWhole(const Op& op, std::vector<Value> arguments, TensorSpec spec);

  const Stream& stream_;
  Graph& graph_;
  std::string_view name_;
};

// The reduction of `input` over `dims` that gives `result`, as a fold and the
// steps after it; nothing if its own kernel is the better way.
std::optional<View> TraceFold(Tracer& tracer, std::string_view op,
                              const View& input, DimSpan dims,
                              const TensorSpec& result);

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_TRACER_H_
