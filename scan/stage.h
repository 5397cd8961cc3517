// From an op's views to the dense arrays that the engines take.

#ifndef GEMOPS_SCAN_STAGE_H_
#define GEMOPS_SCAN_STAGE_H_

#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gemops/device/stream.h"
#include "gemops/engines/dense_arrays.h"
#include "gemops/ops/output.h"
#include "gemops/ops/tensor.h"

namespace gemops::scan {

struct Results {
  std::optional<MutableView> values;
  std::optional<MutableView> indices;
};

// Obtains those that are not null, laid out as `spec`. The values' dtype is for
// the op to check. With `in_place` they may be the input.
absl::StatusOr<Results> Resolve(const Stream& stream, const View& input,
                                TensorSpec spec, const Output* values,
                                const Output* indices, bool in_place);

// The allocating form of an op that gives both, given its `Into` form.
template <class Into, class... Arguments>
absl::StatusOr<ValuesAndIndices> AllocatingBoth(Into into, const Stream& stream,
                                                const Arguments&... arguments) {
  return internal::IntoNew(stream,
                           [&](const Output& values, const Output& indices) {
                             return into(stream, arguments..., values, indices);
                           });
}

struct Staging {
  DType dtype;    // Of the arrays of input and values.
  DimSpan order;  // The dims, from the innermost.
  bool in_place;  // Whether the kernel can write values over its input.
};

// Calls `run` with arrays that are dense in that order: the views themselves
// where they suit, and else copies. The results have elements.
absl::Status RunStaged(
    const Stream& stream, const Staging& staging, const View& input,
    const Results& results,
    absl::FunctionRef<absl::Status(const Stream&, const DenseArrays&)> run);

}  // namespace gemops::scan

#endif  // GEMOPS_SCAN_STAGE_H_
