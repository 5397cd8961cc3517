// What the ops over windows share: checks, outputs, and the engine's work.

#ifndef GEMOPS_WINDOW_FRONT_END_H_
#define GEMOPS_WINDOW_FRONT_END_H_

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gemops/device/dtype_set.h"
#include "gemops/device/stream.h"
#include "gemops/engines/window/work.h"
#include "gemops/ops/op.h"
#include "gemops/ops/output.h"
#include "gemops/ops/view.h"

namespace gemops::window {

inline constexpr OpFacts kOfFloatImages = {Family::kWindow, kFloatDTypes};

// An op over the last `dims` dims, which are one or two.
struct Plan {
  // The axis of the op's `i`-th dim.
  Axis& axis(int i) { return i == dims - 1 ? filter.columns : filter.rows; }

  // The sizes of the forward op's result.
  Dims OutputSizes() const;

  int dims;
  Dims input_sizes;
  Filter filter;
  bool is_channels_last = false;  // Whether a new result is.
};

// Starts a plan, with its axes' input sizes. It refuses sizes that are not
// those of `dims` dims after one of channels, and perhaps one of the batch.
absl::StatusOr<Plan> PlanFor(Method method, int dims, DimSpan input_sizes);

// The same for a tensor, which it checks too, and whose layout it follows.
absl::StatusOr<Plan> PlanFor(const Stream& stream, Method method, int dims,
                             const View& input, DTypeSet dtypes);

// `value`, if it is at least `least` and within kSizeLimit.
absl::StatusOr<int32_t> Checked(std::string_view name, int64_t value,
                                int64_t least);

// The next two pass on the error of a `plan`, and put the op's `name` on each.

// Runs the forward op on the input that the plan was made for. Max pooling also
// writes `indices`, unless that is null.
absl::Status Forward(std::string_view name, const Stream& stream,
                     const absl::StatusOr<Plan>& plan, const View& input,
                     const Output& out, const Output* indices = nullptr);

// Checks `grad`, and max pooling's `indices`, and runs the backward op.
absl::Status Backward(std::string_view name, const Stream& stream,
                      absl::StatusOr<Plan> plan, DType dtype, const View& grad,
                      const Output& out, const View* indices = nullptr);

}  // namespace gemops::window

#endif  // GEMOPS_WINDOW_FRONT_END_H_
