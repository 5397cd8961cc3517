// The order in which PyTorch lays out the dims of a result, given its inputs.

#ifndef GEMOPS_OPS_DIM_ORDER_H_
#define GEMOPS_OPS_DIM_ORDER_H_

#include "absl/types/span.h"
#include "gemops/ops/tensor.h"
#include "gemops/ops/view.h"

namespace gemops {

// Views that broadcast to a result. Each decides what those before leave open.
using Voters = absl::Span<const View* const>;

// The dims of a result of `sizes`, innermost first.
Dims DimOrder(Voters views, DimSpan sizes);

// Whether the dims of `order` leave no gaps, whatever their strides at size 1.
bool IsDenseIn(const View& view, DimSpan order);

// The same for any order.
bool IsDense(const View& view);

// Whether the strides rise in that order. Where sizes of 1 leave it open, the
// answer is no.
bool SuggestsChannelsLast(const View& view);

// A tensor like `view`: as `torch.empty_like` makes it, or row-major.
TensorSpec SpecLike(const View& view);
TensorSpec RowMajorSpec(DType dtype, DimSpan sizes);

// One of `sizes` that is channels_last if `view` suggests it, else row-major.
TensorSpec SpecSuggestedBy(const View& view, DimSpan sizes);

}  // namespace gemops

#endif  // GEMOPS_OPS_DIM_ORDER_H_
