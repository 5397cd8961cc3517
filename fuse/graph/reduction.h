// When a reduction joins its neighbours in a kernel, and how it is cut.

#ifndef GEMOPS_FUSE_GRAPH_REDUCTION_H_
#define GEMOPS_FUSE_GRAPH_REDUCTION_H_

#include <optional>

#include "absl/status/statusor.h"
#include "gemops/fuse/graph/builder.h"

namespace gemops::fuse {

// Adds a reduction of `input` whose result has `layout`: a ReduceNode and the
// steps after it, or only steps if it is very short. Adds nothing, and gives
// nothing, if the op's own kernel is the better way.
absl::StatusOr<std::optional<SymTensor>> AddReduction(GraphBuilder& builder,
                                                      const ReduceCall& call,
                                                      const SymTensor& input,
                                                      const SymTensor& layout);

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_GRAPH_REDUCTION_H_
