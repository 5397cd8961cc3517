#ifndef GEMOPS_OPS_CUDA_SPLIT_H_
#define GEMOPS_OPS_CUDA_SPLIT_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "gemops/device/plan.h"

namespace gemops::cuda {

// Calls `launch` on parts of `plan` that each have at most kMaxCount outputs,
// and in which no slot's last output lies more than `max_reach` bytes on.
absl::Status LaunchInParts(const Plan& plan, int64_t max_reach,
                           absl::FunctionRef<absl::Status(const Plan&)> launch);

// Whether a slot's data, and its strides along `loop` from axis `first` on, are
// multiples of `bytes`, a power of two.
bool IsAligned(const Plan& plan, int slot, const Loop& loop, int first,
               int64_t bytes);

// `loop`, taking `width` steps of its innermost axis at a time.
Loop Coarsen(const Loop& loop, int64_t width);

}  // namespace gemops::cuda

#endif  // GEMOPS_OPS_CUDA_SPLIT_H_
