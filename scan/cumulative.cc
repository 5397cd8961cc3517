#include "gemops/scan/cumulative.h"

#include <numeric>

#include "gemops/device/status_macros.h"
#include "gemops/engines/scan/engine.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/declare.h"
#include "gemops/ops/dim_order.h"
#include "gemops/ops/layout.h"
#include "gemops/scan/stage.h"

namespace gemops {
namespace {

using scan::Scanner;

absl::Status Launch(const Stream& stream, Scanner scanner, const View& input,
                    int dim, const scan::Results& results) {
  if (input.numel() == 0) return absl::OkStatus();
  const DimSpan sizes = input.sizes();
  const int64_t length = sizes.empty() ? 1 : sizes[dim];
  const int64_t outer = CountOf(sizes.first(dim));
  Dims order(sizes.size());
  std::iota(order.rbegin(), order.rend(), 0);
  // A narrower int wraps the same, whether before the scan or after.
  const DType dtype = results.values->dtype();
  const bool is_narrow = !IsFloating(dtype) && SizeOf(dtype) < 4;
  return scan::RunStaged(
      stream, {is_narrow ? DType::kInt32 : dtype, order, true}, input, results,
      [&](const Stream& own, const DenseArrays& arrays) {
        return scan::Run(own, scan::Scan{arrays, scanner, outer, length,
                                         input.numel() / outer / length});
      });
}

absl::Status Accumulate(const Stream& stream, Scanner scanner,
                        const View& input, int64_t dim,
                        std::optional<DType> dtype, const Output& out) {
  GEMOPS_RETURN_IF_ERROR(CheckView("input", input, stream.device()));
  GEMOPS_DECLARE_OR_RETURN(along, WrapDim(dim, input.rank()));
  const DType result =
      dtype.value_or(IsFloating(input.dtype()) ? input.dtype() : DType::kInt64);
  GEMOPS_RETURN_IF_ERROR(CheckDType(result));
  if (result == DType::kBool) return NotImplementedFor(result);
  GEMOPS_DECLARE_OR_RETURN(
      results, scan::Resolve(stream, input, RowMajorSpec(result, input.sizes()),
                             &out, nullptr, /*in_place=*/true));
  GEMOPS_RETURN_IF_ERROR(dtype ? CheckSameDType("out", result, *results.values)
                               : CheckKind(result, *results.values));
  // PyTorch copies a 0-d input, whose -0 a sum from 0 would lose.
  if (input.rank() == 0) scanner = Scanner::kProduct;
  return Launch(stream, scanner, input, along, results);
}

// For the scans that keep their input's dtype.
absl::Status Follow(const Stream& stream, Scanner scanner, const View& input,
                    int64_t dim, const Output& values, const Output* indices) {
  GEMOPS_RETURN_IF_ERROR(CheckView("input", input, stream.device()));
  GEMOPS_DECLARE_OR_RETURN(along, WrapDim(dim, input.rank()));
  const DType dtype = input.dtype();
  if (scanner == Scanner::kLogSumExp && !IsFloating(dtype)) {
    return NotImplementedFor(dtype);
  }
  GEMOPS_DECLARE_OR_RETURN(
      results, scan::Resolve(stream, input, RowMajorSpec(dtype, input.sizes()),
                             &values, indices, /*in_place=*/true));
  GEMOPS_RETURN_IF_ERROR(CheckSameDType("values", dtype, *results.values));
  return Launch(stream, scanner, input, along, results);
}

}  // namespace

absl::Status CumsumInto(const Stream& stream, const View& input, int64_t dim,
                        std::optional<DType> dtype, const Output& out) {
  GEMOPS_OFFER(stream, "cumsum", input, dim, dtype, out);
  return Named("cumsum",
               Accumulate(stream, Scanner::kSum, input, dim, dtype, out));
}

absl::StatusOr<Tensor> Cumsum(const Stream& stream, const View& input,
                              int64_t dim, std::optional<DType> dtype) {
  return Allocating(CumsumInto, stream, input, dim, dtype);
}

absl::Status CumprodInto(const Stream& stream, const View& input, int64_t dim,
                         std::optional<DType> dtype, const Output& out) {
  GEMOPS_OFFER(stream, "cumprod", input, dim, dtype, out);
  return Named("cumprod",
               Accumulate(stream, Scanner::kProduct, input, dim, dtype, out));
}

absl::StatusOr<Tensor> Cumprod(const Stream& stream, const View& input,
                               int64_t dim, std::optional<DType> dtype) {
  return Allocating(CumprodInto, stream, input, dim, dtype);
}

absl::Status LogcumsumexpInto(const Stream& stream, const View& input,
                              int64_t dim, const Output& out) {
  GEMOPS_OFFER(stream, "logcumsumexp", input, dim, out);
  return Named("logcumsumexp",
               Follow(stream, Scanner::kLogSumExp, input, dim, out, nullptr));
}

absl::StatusOr<Tensor> Logcumsumexp(const Stream& stream, const View& input,
                                    int64_t dim) {
  return Allocating(LogcumsumexpInto, stream, input, dim);
}

absl::Status CummaxInto(const Stream& stream, const View& input, int64_t dim,
                        const Output& values, const Output& indices) {
  GEMOPS_OFFER(stream, "cummax", input, dim, values, indices);
  return Named("cummax",
               Follow(stream, Scanner::kMax, input, dim, values, &indices));
}

absl::StatusOr<ValuesAndIndices> Cummax(const Stream& stream, const View& input,
                                        int64_t dim) {
  return scan::AllocatingBoth(CummaxInto, stream, input, dim);
}

absl::Status CumminInto(const Stream& stream, const View& input, int64_t dim,
                        const Output& values, const Output& indices) {
  GEMOPS_OFFER(stream, "cummin", input, dim, values, indices);
  return Named("cummin",
               Follow(stream, Scanner::kMin, input, dim, values, &indices));
}

absl::StatusOr<ValuesAndIndices> Cummin(const Stream& stream, const View& input,
                                        int64_t dim) {
  return scan::AllocatingBoth(CumminInto, stream, input, dim);
}

GEMOPS_ROWS(Declare<CumsumInto>("cumsum(input, dim, dtype)", {Family::kScan}),
            Declare<CumprodInto>("cumprod(input, dim, dtype)", {Family::kScan}),
            Declare<LogcumsumexpInto>("logcumsumexp(input, dim)",
                                      {Family::kScan, kFloatDTypes}),
            Declare<CummaxInto>("cummax(input, dim)", {Family::kScan}),
            Declare<CumminInto>("cummin(input, dim)", {Family::kScan}))

}  // namespace gemops
