#include "gemops/reduce/variance.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string_view>

#include "gemops/ops/checks.h"
#include "gemops/reduce/row_reduction.h"

namespace gemops {
namespace lanes {
namespace {
#include "gemops/reduce/variance-inl.h"
}  // namespace
}  // namespace lanes

GEMOPS_ROW_OP_GROUP(VariancePrograms);

namespace {

double ElementsOfEach(const View& input, reduce::DimSet reduced) {
  double count = 1;
  for (int dim = 0; dim < input.rank(); ++dim) {
    if (reduced[dim]) count *= static_cast<double>(input.sizes()[dim]);
  }
  return count;
}

absl::Status Run(const Stream& stream, const View& input, DimSpan dims,
                 double correction, bool keepdim, bool takes_root,
                 const Output& out, const Output* mean) {
  Job job(stream);
  GEMOPS_RETURN_IF_ERROR(job.AcceptFloats("input", input));
  GEMOPS_DECLARE_OR_RETURN(reduction,
                           reduce::RowReduction::Of(input, dims, keepdim));
  const lanes::Variance program = {
      std::max(ElementsOfEach(input, reduction.reduced()) - correction, 0.0),
      takes_root, reduction.Write(job, "out", out, input.dtype()),
      mean ? reduction.Write(job, "mean", *mean, input.dtype()) : row::Array()};
  if (reduction.is_empty()) {
    job.Fill(program.out, reduction.outputs(), NAN);
    job.Fill(program.mean, reduction.outputs(), NAN);
  }
  reduction.Run<lanes::MergeVariances>(job, program, input.dtype());
  return job.Finish();
}

constexpr std::string_view kVar = "var";
constexpr std::string_view kStd = "std";
constexpr std::string_view kVarMean = "var_mean";
constexpr std::string_view kStdMean = "std_mean";

// Where PyTorch warns of too few elements, it is left to do so.
template <const std::string_view& kName, auto kInto, class... Outputs>
absl::Status AsPyTorch(const Stream& stream, const View& input, DimSpan dims,
                       const std::optional<Scalar>& given, bool keepdim,
                       const Outputs&... outputs) {
  const double correction = given ? AsDouble(*given) : 1;
  const auto reduced = reduce::ReducedDims(dims, input.rank());
  if (input.Validate().ok() && reduced.ok() &&
      (input.numel() == 0 || ElementsOfEach(input, *reduced) <= correction)) {
    return Named(kName,
                 absl::UnimplementedError("there are no degrees of freedom"));
  }
  return kInto(stream, input, dims, correction, keepdim, outputs...);
}

constexpr OpFacts kFacts = {Family::kReduce, kFloatDTypes};

}  // namespace

absl::Status VarInto(const Stream& stream, const View& input, DimSpan dims,
                     double correction, bool keepdim, const Output& out) {
  GEMOPS_OFFER_AS(stream,
                  GEMOPS_ROW_CALL(kVar, input, dims, correction, keepdim, out),
                  VarInto, input, dims, correction, keepdim, out);
  return Named(kVar, Run(stream, input, dims, correction, keepdim,
                         /*takes_root=*/false, out, nullptr));
}

absl::StatusOr<Tensor> Var(const Stream& stream, const View& input,
                           DimSpan dims, double correction, bool keepdim) {
  return Allocating(VarInto, stream, input, dims, correction, keepdim);
}

absl::Status VarMeanInto(const Stream& stream, const View& input, DimSpan dims,
                         double correction, bool keepdim, const Output& out,
                         const Output& mean) {
  GEMOPS_OFFER_AS(
      stream,
      GEMOPS_ROW_CALL(kVarMean, input, dims, correction, keepdim, out, mean),
      VarMeanInto, input, dims, correction, keepdim, out, mean);
  return Named(kVarMean, Run(stream, input, dims, correction, keepdim,
                             /*takes_root=*/false, out, &mean));
}

absl::StatusOr<std::pair<Tensor, Tensor>> VarMean(const Stream& stream,
                                                  const View& input,
                                                  DimSpan dims,
                                                  double correction,
                                                  bool keepdim) {
  return internal::IntoNewPair(
      stream, [&](const Output& out, const Output& mean) {
        return VarMeanInto(stream, input, dims, correction, keepdim, out, mean);
      });
}

absl::Status StdInto(const Stream& stream, const View& input, DimSpan dims,
                     double correction, bool keepdim, const Output& out) {
  GEMOPS_OFFER_AS(stream,
                  GEMOPS_ROW_CALL(kStd, input, dims, correction, keepdim, out),
                  StdInto, input, dims, correction, keepdim, out);
  return Named(kStd, Run(stream, input, dims, correction, keepdim,
                         /*takes_root=*/true, out, nullptr));
}

absl::StatusOr<Tensor> Std(const Stream& stream, const View& input,
                           DimSpan dims, double correction, bool keepdim) {
  return Allocating(StdInto, stream, input, dims, correction, keepdim);
}

absl::Status StdMeanInto(const Stream& stream, const View& input, DimSpan dims,
                         double correction, bool keepdim, const Output& out,
                         const Output& mean) {
  GEMOPS_OFFER_AS(
      stream,
      GEMOPS_ROW_CALL(kStdMean, input, dims, correction, keepdim, out, mean),
      StdMeanInto, input, dims, correction, keepdim, out, mean);
  return Named(kStdMean, Run(stream, input, dims, correction, keepdim,
                             /*takes_root=*/true, out, &mean));
}

absl::StatusOr<std::pair<Tensor, Tensor>> StdMean(const Stream& stream,
                                                  const View& input,
                                                  DimSpan dims,
                                                  double correction,
                                                  bool keepdim) {
  return internal::IntoNewPair(
      stream, [&](const Output& out, const Output& mean) {
        return StdMeanInto(stream, input, dims, correction, keepdim, out, mean);
      });
}

GEMOPS_ROWS(Declare<AsPyTorch<kVar, VarInto, Output>>(
                "var(input, dim, correction, keepdim)", kFacts),
            Declare<AsPyTorch<kStd, StdInto, Output>>(
                "std(input, dim, correction, keepdim)", kFacts),
            Declare<AsPyTorch<kVarMean, VarMeanInto, Output, Output>>(
                "var_mean(input, dim, correction, keepdim)", kFacts),
            Declare<AsPyTorch<kStdMean, StdMeanInto, Output, Output>>(
                "std_mean(input, dim, correction, keepdim)", kFacts))

}  // namespace gemops
