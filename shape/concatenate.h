#ifndef GEMOPS_SHAPE_CONCATENATE_H_
#define GEMOPS_SHAPE_CONCATENATE_H_

#include <cstdint>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "gemops/device/stream.h"
#include "gemops/ops/output.h"
#include "gemops/ops/tensor.h"
#include "gemops/ops/view.h"

namespace gemops::shape {

// CatInto, without the op's name before its errors.
absl::Status Concatenate(const Stream& stream, absl::Span<const View> inputs,
                         int64_t dim, const Output& output);

// Refuses an empty list, and an input that is invalid or on another device.
absl::Status CheckInputs(const Stream& stream, absl::Span<const View> inputs);

// Lays out a new result, of `spec`'s sizes, that joins valid `inputs`.
void SetJoinedStrides(absl::Span<const View> inputs, TensorSpec& spec);

// Copies accepted `inputs` into a non-empty `out`, one after another along
// `dim`, with as few launches as their layouts allow.
absl::Status LaunchConcatenation(const Stream& stream,
                                 absl::Span<const View> inputs, int dim,
                                 const MutableView& out);

}  // namespace gemops::shape

#endif  // GEMOPS_SHAPE_CONCATENATE_H_
