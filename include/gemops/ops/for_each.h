// One op on each tensor of a list, in one launch: PyTorch's `_foreach_` ops.
//
//   ForEachInto(stream, weights, [&](size_t i, const Output& out) {
//     return AddInto(stream, weights[i], gradients[i], -rate, out);
//   });

#ifndef GEMOPS_OPS_FOR_EACH_H_
#define GEMOPS_OPS_FOR_EACH_H_

#include <cstddef>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "gemops/device/stream.h"
#include "gemops/ops/output.h"
#include "gemops/ops/tensor.h"
#include "gemops/ops/view.h"

namespace gemops {

// Passes `out` to the `Into` form of one op, on the list's stream.
using CallAt = absl::FunctionRef<absl::Status(size_t index, const Output& out)>;

// Makes `count` calls into new tensors, or one into each of `outs`. Each result
// has the bits that the call would give alone.
//
// Pointwise ops and copies only check their arguments, and run together after
// the last call: so their operands' memory must last until then, and if any is
// refused, none runs. Those over dense views that have the same op and dtypes
// share launches, whatever their sizes and numbers. Any other op runs at once.
//
// The calls must be independent. It is an error if the addresses that an output
// spans meet those of any argument but its own call's same view.
absl::StatusOr<std::vector<Tensor>> ForEach(const Stream& stream, size_t count,
                                            CallAt call);
absl::Status ForEachInto(const Stream& stream,
                         absl::Span<const MutableView> outs, CallAt call);

}  // namespace gemops

#endif  // GEMOPS_OPS_FOR_EACH_H_
