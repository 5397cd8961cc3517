// The shape rules of the steps that give a view. docs/fusion.md has each one's
// arguments.

#ifndef GEMOPS_FUSE_GRAPH_VIEWS_H_
#define GEMOPS_FUSE_GRAPH_VIEWS_H_

#include "absl/status/statusor.h"
#include "gemops/fuse/graph/arguments.h"

namespace gemops::fuse::views {

absl::StatusOr<Value> Chunk(const StepArguments& arguments);
absl::StatusOr<Value> Expand(const StepArguments& arguments);
absl::StatusOr<Value> Flip(const StepArguments& arguments);
absl::StatusOr<Value> Permute(const StepArguments& arguments);
absl::StatusOr<Value> Select(const StepArguments& arguments);
absl::StatusOr<Value> Slice(const StepArguments& arguments);
absl::StatusOr<Value> Squeeze(const StepArguments& arguments);
absl::StatusOr<Value> Transpose(const StepArguments& arguments);
absl::StatusOr<Value> Unsqueeze(const StepArguments& arguments);

// Where no strides can give the sizes, the first fails, and the second gives an
// empty list.
absl::StatusOr<Value> Reshape(const StepArguments& arguments);
absl::StatusOr<Value> TryReshape(const StepArguments& arguments);

}  // namespace gemops::fuse::views

#endif  // GEMOPS_FUSE_GRAPH_VIEWS_H_
