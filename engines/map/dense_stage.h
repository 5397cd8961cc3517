// Copies between an op's views and the dense arrays that some engines need.

#ifndef GEMOPS_ENGINES_MAP_DENSE_STAGE_H_
#define GEMOPS_ENGINES_MAP_DENSE_STAGE_H_

#include <optional>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gemops/device/stream.h"
#include "gemops/ops/tensor.h"
#include "gemops/ops/view.h"

namespace gemops {

// Owns the copies that it makes, so it must outlive the views that it returns.
class DenseStage {
 public:
  // `order` lists the dims from the innermost. If it is empty, views of any
  // rank are made row-major.
  explicit DenseStage(const Stream& stream, DimSpan order = {})
      : stream_(stream), order_(order) {}

  // `input` if it is dense in the order and of `dtype`, and else a copy that
  // is: in `room` if that is given, or in new memory.
  absl::StatusOr<View> Input(const View& input, DType dtype,
                             const std::optional<MutableView>& room = {});
  absl::StatusOr<View> Input(const View& input) {
    return Input(input, input.dtype());
  }

  // Where to write `result` densely as `dtype`: itself, or else new memory.
  // Nothing, if there is no result.
  absl::StatusOr<std::optional<MutableView>> ForResult(
      const std::optional<MutableView>& result, DType dtype);

  // Copies what ForResult() gave into its `result`, unless they are the same.
  absl::Status Deliver(const std::optional<MutableView>& staged,
                       const std::optional<MutableView>& result) const;

  // Uninitialized memory that is dense in the order.
  absl::StatusOr<MutableView> New(DimSpan sizes, DType dtype);

 private:
  bool Suits(const View& view, DType dtype) const;

  const Stream& stream_;
  const DimSpan order_;
  absl::InlinedVector<Tensor, 2> copies_;
};

}  // namespace gemops

#endif  // GEMOPS_ENGINES_MAP_DENSE_STAGE_H_
