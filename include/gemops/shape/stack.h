#ifndef GEMOPS_SHAPE_STACK_H_
#define GEMOPS_SHAPE_STACK_H_

#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "gemops/device/stream.h"
#include "gemops/ops/output.h"
#include "gemops/ops/tensor.h"
#include "gemops/ops/view.h"

namespace gemops {

// Joins one or more inputs of the same sizes along a new dim, as `torch.stack`.
// `dim` is its place in the result. Dtypes and a given `out` are as for Cat.
absl::StatusOr<Tensor> Stack(const Stream& stream,
                             absl::Span<const View> inputs, int64_t dim = 0);
absl::Status StackInto(const Stream& stream, absl::Span<const View> inputs,
                       int64_t dim, const Output& out);

}  // namespace gemops

#endif  // GEMOPS_SHAPE_STACK_H_
