// From a function and one call's inputs to a graph.

#ifndef GEMOPS_FUSE_GRAPH_BUILD_H_
#define GEMOPS_FUSE_GRAPH_BUILD_H_

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "gemops/device/stream.h"
#include "gemops/fuse/graph/function.h"
#include "gemops/fuse/graph/graph.h"
#include "gemops/ops/operand.h"

namespace gemops::fuse {

// All that compiling a call depends on: the device, and each input's dtype,
// layout and alignment, or its value if it is a number.
using Signature = absl::InlinedVector<int64_t, 64>;

// Checks a call's inputs, and sets its signature.
absl::Status Sign(const Stream& stream, absl::Span<const Operand> inputs,
                  Signature& signature);

struct GraphOptions {
  bool fuses;    // If not, every node is left to its op's own kernel.
  bool unifies;  // As in ShapeEnv.
};

// The graph for a call of that signature, and for any other that passes the
// guards of its ShapeEnv. It refers to the function. An error names the step.
absl::StatusOr<Graph> BuildGraph(const Function& function, const Stream& stream,
                                 const Signature& signature,
                                 GraphOptions options);

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_GRAPH_BUILD_H_
