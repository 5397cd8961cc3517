#include "gemops/engines/map/dense_stage.h"

#include <utility>

#include "gemops/device/status_macros.h"
#include "gemops/engines/map/copy.h"
#include "gemops/ops/dim_order.h"
#include "gemops/ops/layout.h"

namespace gemops {

bool DenseStage::Suits(const View& view, DType dtype) const {
  return view.dtype() == dtype &&
         (order_.empty() ? view.is_row_major() : IsDenseIn(view, order_));
}

absl::StatusOr<MutableView> DenseStage::New(DimSpan sizes, DType dtype) {
  GEMOPS_DECLARE_OR_RETURN(
      copy,
      Tensor::Empty(stream_, {dtype, Dims(sizes.begin(), sizes.end()),
                              order_.empty() ? RowMajorStrides(sizes)
                                             : DenseStrides(sizes, order_)}));
  return MutableView(copies_.emplace_back(std::move(copy)));
}

absl::StatusOr<View> DenseStage::Input(const View& input, DType dtype,
                                       const std::optional<MutableView>& room) {
  if (Suits(input, dtype)) return input;
  GEMOPS_DECLARE_OR_RETURN(copy, room ? absl::StatusOr<MutableView>(*room)
                                      : New(input.sizes(), dtype));
  GEMOPS_RETURN_IF_ERROR(LaunchCopy(stream_, input, copy));
  return copy;
}

absl::StatusOr<std::optional<MutableView>> DenseStage::ForResult(
    const std::optional<MutableView>& result, DType dtype) {
  if (!result || Suits(*result, dtype)) return result;
  GEMOPS_DECLARE_OR_RETURN(copy, New(result->sizes(), dtype));
  return std::optional(copy);
}

absl::Status DenseStage::Deliver(
    const std::optional<MutableView>& staged,
    const std::optional<MutableView>& result) const {
  if (!result || staged->data() == result->data()) return absl::OkStatus();
  return LaunchCopy(stream_, *staged, *result);
}

}  // namespace gemops
