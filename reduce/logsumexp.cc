#include "gemops/reduce/logsumexp.h"

#include <cmath>
#include <numeric>

#include "gemops/ops/checks.h"
#include "gemops/reduce/row_reduction.h"

namespace gemops {
namespace lanes {
namespace {
#include "gemops/reduce/logsumexp-inl.h"
}  // namespace
}  // namespace lanes

GEMOPS_ROW_OP_GROUP(LogsumexpPrograms);

namespace {

absl::Status Run(const Stream& stream, const View& input, DimSpan dims,
                 bool keepdim, const Output& out) {
  Job job(stream);
  GEMOPS_RETURN_IF_ERROR(job.Accept("input", input));
  GEMOPS_DECLARE_OR_RETURN(reduction,
                           reduce::RowReduction::Of(input, dims, keepdim));
  const DType dtype =
      IsFloating(input.dtype()) ? input.dtype() : DType::kFloat32;
  const lanes::SumExponents program = {reduction.Write(job, "out", out, dtype)};
  if (reduction.is_empty()) {
    job.Fill(program.maximum, reduction.outputs(), -INFINITY);
  }
  reduction.Run<lanes::MergeExponents>(job, program, dtype);
  return job.Finish();
}

// The row takes no empty list for all dims.
Dims Listed(DimSpan dims, int rank) {
  if (!dims.empty()) return {dims.begin(), dims.end()};
  Dims all(rank);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

absl::Status AsPyTorch(const Stream& stream, const View& input, DimSpan dims,
                       bool keepdim, const Output& out) {
  if (dims.empty() && input.rank() > 0) {
    return absl::UnimplementedError("no dim is given");
  }
  return LogSumExpInto(stream, input, dims, keepdim, out);
}

}  // namespace

absl::Status LogSumExpInto(const Stream& stream, const View& input,
                           DimSpan dims, bool keepdim, const Output& out) {
  GEMOPS_OFFER_AS(stream,
                  GEMOPS_ROW_CALL("logsumexp", input,
                                  Listed(dims, input.rank()), keepdim, out),
                  LogSumExpInto, input, dims, keepdim, out);
  return Named("logsumexp", Run(stream, input, dims, keepdim, out));
}

absl::StatusOr<Tensor> LogSumExp(const Stream& stream, const View& input,
                                 DimSpan dims, bool keepdim) {
  return Allocating(LogSumExpInto, stream, input, dims, keepdim);
}

GEMOPS_ROWS(Declare<AsPyTorch>("logsumexp(input, dim, keepdim)",
                               {Family::kReduce, kFloatDTypes,
                                /*ints_become_floats=*/true}))

}  // namespace gemops
