#ifndef GEMOPS_OPS_CUDA_SPLIT_H_
#define GEMOPS_OPS_CUDA_SPLIT_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "gemops/ops/iteration.h"

namespace gemops::cuda {

// Calls `launch` on parts of `iteration` that each have at most kMaxCount
// outputs, and along whose loop no slot moves over more than `max_span` bytes.
absl::Status LaunchInParts(
    const Iteration& iteration, int64_t max_span,
    absl::FunctionRef<absl::Status(const Iteration&)> launch);

// Whether a slot's data, and its strides along `loop` from axis `first` on, are
// multiples of `bytes`, a power of two.
bool IsAligned(const Iteration& iteration, int slot, const Nest& loop,
               int first, int64_t bytes);

// `loop`, taking `width` steps of its innermost axis at a time.
Nest Coarsen(const Nest& loop, int64_t width);

}  // namespace gemops::cuda

#endif  // GEMOPS_OPS_CUDA_SPLIT_H_
