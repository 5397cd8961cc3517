#include "gemops/reduce/mean.h"

#include "absl/strings/str_cat.h"
#include "gemops/reduce/front_end.h"

namespace gemops {

GEMOPS_KERNEL(Summation, "sum");

namespace {

absl::StatusOr<DType> MeanComputeDType(DType input, DType result) {
  if (!IsFloating(result)) {
    return absl::InvalidArgumentError(absl::StrCat(
        IsFloating(input) ? "`dtype` and out's dtype must be floats"
                          : "bool or int input needs a float `dtype`",
        ", but the result would be ", result));
  }
  if (result == DType::kFloat64) return result;
  // The kernel widens 16-bit floats to float32 as it reads them.
  return IsFloating(input) && input != DType::kFloat64 ? input
                                                       : DType::kFloat32;
}

}  // namespace

absl::Status MeanInto(const Stream& stream, const View& input, DimSpan dims,
                      bool keepdim, std::optional<DType> dtype,
                      const Output& out) {
  GEMOPS_OFFER(stream, "mean", input, dims, keepdim, dtype, out);
  return reduce::Reduce({.name = "mean",
                         .kernel = kSummation,
                         .result = dtype.value_or(input.dtype()),
                         .finish = Finish::kMean,
                         .follows_out = !dtype.has_value(),
                         .compute_dtype = MeanComputeDType,
                         .fuses_as = ReduceOp::kSum},
                        stream, input, dims, keepdim, {.values = &out});
}

absl::StatusOr<Tensor> Mean(const Stream& stream, const View& input,
                            DimSpan dims, bool keepdim,
                            std::optional<DType> dtype) {
  return Allocating(MeanInto, stream, input, dims, keepdim, dtype);
}

GEMOPS_ROWS(Declare<MeanInto>("mean(input, dim, keepdim, dtype)",
                              {.family = Family::kReduce,
                               .dtypes = kFloatDTypes}))

}  // namespace gemops
