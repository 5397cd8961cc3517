#include "gemops/reduce/vector_norm.h"

#include <cmath>
#include <optional>

#include "absl/strings/str_cat.h"
#include "gemops/ops/checks.h"
#include "gemops/reduce/row_reduction.h"

namespace gemops {
namespace lanes {
namespace {
#include "gemops/reduce/vector_norm-inl.h"
}  // namespace
}  // namespace lanes

GEMOPS_ROW_OP_GROUP(VectorNormPrograms);

namespace {

using row::Array;

bool NeedsElements(double order) { return order < 0 || std::isinf(order); }

struct DTypes {
  DType read;
  DType result;
};

absl::StatusOr<DTypes> Check(DType input, double order,
                             std::optional<DType> dtype) {
  const DType result = dtype.value_or(input);
  GEMOPS_RETURN_IF_ERROR(CheckDType(result));
  if (!IsFloating(input) || !IsFloating(result) || !Holds(result, input)) {
    return absl::InvalidArgumentError(
        absl::StrCat("the norm of ", input, " cannot be taken in ", result));
  }
  if (std::isnan(order)) return absl::InvalidArgumentError("the order is NaN");
  return DTypes{Widened(input) == Widened(result) ? input : result, result};
}

// Calls `run(merge, make, padding, writes_partials)` for the order, where only
// the type of `merge` counts; see reduce::ReduceEach.
template <class Run>
void ForOrder(double order, Run run) {
  const double padding = order < 0 ? -INFINITY : 0;
  if (order == 2) {
    run(
        lanes::MergeLengths(), [](Array out) { return lanes::Length{out}; },
        padding, false);
  } else if (order == 0 || order == 1 || std::isinf(order)) {
    run(
        lanes::MergeMagnitudes(),
        [&](Array out) { return lanes::Magnitudes{out, order}; }, padding,
        false);
  } else {
    run(
        lanes::MergePowers(),
        [&](Array out) { return lanes::Powers{out, order}; }, padding, true);
  }
}

absl::Status RunOne(const Stream& stream, const View& input, double order,
                    DimSpan dims, bool keepdim, std::optional<DType> dtype,
                    const Output& out) {
  Job job(stream);
  GEMOPS_RETURN_IF_ERROR(job.AcceptFloats("input", input));
  GEMOPS_DECLARE_OR_RETURN(dtypes, Check(input.dtype(), order, dtype));
  GEMOPS_DECLARE_OR_RETURN(reduction,
                           reduce::RowReduction::Of(input, dims, keepdim));
  if (NeedsElements(order)) {
    GEMOPS_RETURN_IF_ERROR(reduce::CheckHasElements(input, reduction.reduced(),
                                                    /*is_index_error=*/false));
  }
  const Array norms = reduction.Write(job, "out", out, dtypes.result);
  if (reduction.is_empty()) job.Fill(norms, reduction.outputs(), 0);
  ForOrder(order,
           [&]<class Merge>(Merge, auto make, double, bool writes_partials) {
             reduction.template Run<Merge>(job, make(norms), dtypes.read,
                                           writes_partials);
           });
  return job.Finish();
}

absl::Status RunEach(const Stream& stream, absl::Span<const View> inputs,
                     double order, std::optional<DType> dtype,
                     const Output& out) {
  Job job(stream);
  GEMOPS_RETURN_IF_ERROR(reduce::AcceptEach(job, inputs, NeedsElements(order)));
  GEMOPS_DECLARE_OR_RETURN(dtypes, Check(inputs[0].dtype(), order, dtype));
  const Array norms =
      job.Write("out", out, {dtypes.result, {std::ssize(inputs)}, {1}},
                row::Fit::kSameDType);
  ForOrder(order, [&]<class Merge>(Merge, auto make, double padding,
                                   bool writes_partials) {
    reduce::ReduceEach<Merge>(job, inputs, dtypes.read, norms, padding,
                              writes_partials, make);
  });
  return job.Finish();
}

double OrderOf(const std::optional<Scalar>& given) {
  return given ? AsDouble(*given) : 2;
}

absl::Status OneAsPyTorch(const Stream& stream, const View& input,
                          const std::optional<Scalar>& order, DimSpan dims,
                          bool keepdim, std::optional<DType> dtype,
                          const Output& out) {
  return VectorNormInto(stream, input, OrderOf(order), dims, keepdim, dtype,
                        out);
}

absl::Status EachAsPyTorch(const Stream& stream, const ViewList& inputs,
                           const std::optional<Scalar>& order,
                           std::optional<DType> dtype, const Output& out) {
  return NormOfEachInto(stream, reduce::ViewsOf(inputs), OrderOf(order), dtype,
                        out);
}

constexpr OpFacts kFacts = {Family::kReduce, kFloatDTypes};

}  // namespace

absl::Status VectorNormInto(const Stream& stream, const View& input,
                            double order, DimSpan dims, bool keepdim,
                            std::optional<DType> dtype, const Output& out) {
  GEMOPS_OFFER(stream, "linalg_vector_norm", input, order, dims, keepdim, dtype,
               out);
  return Named("vector_norm",
               RunOne(stream, input, order, dims, keepdim, dtype, out));
}

absl::StatusOr<Tensor> VectorNorm(const Stream& stream, const View& input,
                                  double order, DimSpan dims, bool keepdim,
                                  std::optional<DType> dtype) {
  return Allocating(VectorNormInto, stream, input, order, dims, keepdim, dtype);
}

absl::Status NormOfEachInto(const Stream& stream, absl::Span<const View> inputs,
                            double order, std::optional<DType> dtype,
                            const Output& out) {
  GEMOPS_OFFER(stream, "_foreach_norm", inputs, order, dtype, out);
  return Named("norm_of_each", RunEach(stream, inputs, order, dtype, out));
}

absl::StatusOr<Tensor> NormOfEach(const Stream& stream,
                                  absl::Span<const View> inputs, double order,
                                  std::optional<DType> dtype) {
  return Allocating(NormOfEachInto, stream, inputs, order, dtype);
}

GEMOPS_ROWS(Declare<OneAsPyTorch>(
                "linalg_vector_norm(input, ord, dim, keepdim, dtype)", kFacts),
            Declare<EachAsPyTorch>("_foreach_norm(inputs, ord, dtype)", kFacts))

}  // namespace gemops
