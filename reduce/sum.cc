#include "gemops/reduce/sum.h"

#include "gemops/device/status_macros.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/promote.h"
#include "gemops/reduce/fold.h"

namespace gemops {

GEMOPS_KERNEL(Summation, "sum");

namespace {

absl::StatusOr<DType> SumComputeDType(DType input, DType result) {
  GEMOPS_RETURN_IF_ERROR(CheckDType(result));
  // Ints wrap to the same result before or after they are added, and the kernel
  // widens 16-bit floats to float32 as it reads them.
  const bool reads_as_is = KindOf(result) == Kind::kInteger
                               ? !IsFloating(input)
                               : result == DType::kFloat32 && IsHalf(input);
  return reads_as_is ? input : result;
}

}  // namespace

absl::Status SumInto(const Stream& stream, const View& input, DimSpan dims,
                     bool keepdim, std::optional<DType> dtype,
                     const Output& out) {
  const DType natural =
      IsFloating(input.dtype()) ? input.dtype() : DType::kInt64;
  return reduce::Fold({.name = "sum",
                       .kernel = kSummation,
                       .result = dtype.value_or(natural),
                       .follows_out = !dtype.has_value(),
                       .compute_dtype = SumComputeDType},
                      stream, input, dims, keepdim, {.values = &out});
}

absl::StatusOr<Tensor> Sum(const Stream& stream, const View& input,
                           DimSpan dims, bool keepdim,
                           std::optional<DType> dtype) {
  return Allocating(SumInto, stream, input, dims, keepdim, dtype);
}

GEMOPS_ROWS(Declare<SumInto>("sum(input, dim, keepdim, dtype)",
                             {.family = Family::kReduce}))

}  // namespace gemops
