#include "gemops/normalize/softmax.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "gemops/engines/row/job.h"
#include "gemops/normalize/pytorch.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/dim_order.h"
#include "gemops/ops/layout.h"

namespace gemops {
namespace lanes {
namespace {
#include "gemops/normalize/softmax-inl.h"
}  // namespace
}  // namespace lanes

GEMOPS_ROW_OP_GROUP(SoftmaxPrograms);

namespace {

// `grad` is null for a forward op.
template <class Program>
absl::Status Run(const Stream& stream, const View& input, const View* grad,
                 int64_t given_dim, std::optional<DType> dtype,
                 const Output& out) {
  Job job(stream);
  GEMOPS_RETURN_IF_ERROR(job.AcceptFloats(grad ? "output" : "input", input));
  const DType own = input.dtype();
  if (grad) {
    GEMOPS_RETURN_IF_ERROR(job.Accept("grad", *grad, input.sizes(), {own}));
  }
  GEMOPS_DECLARE_OR_RETURN(dim, WrapDim(given_dim, input.rank()));
  const DType result = dtype.value_or(own);
  const bool converts =
      grad ? own == DType::kFloat32 && result == DType::kFloat16
           : result == Widened(own);
  if (result != own && !converts) {
    return absl::InvalidArgumentError(
        absl::StrCat("the result of ", own, " cannot be ", result));
  }

  const row::Array output = job.Write(
      "out", out, RowMajorSpec(result, input.sizes()), row::Fit::kInPlace);
  row::Rows rows = job.ReadRows(
      row::Arrangement::RowMajor(input.rank(), dim, std::min(input.rank(), 1)),
      own, input, grad);
  rows.output = output;
  job.Run(Program(), rows);
  return job.Finish();
}

}  // namespace

absl::Status SoftmaxInto(const Stream& stream, const View& input, int64_t dim,
                         std::optional<DType> dtype, const Output& out) {
  GEMOPS_OFFER_AS(
      stream,
      GEMOPS_ROW_CALL("_softmax", input, dim,
                      dtype.value_or(input.dtype()) != input.dtype(), out),
      SoftmaxInto, input, dim, dtype, out);
  return Named("softmax",
               Run<lanes::Softmax>(stream, input, nullptr, dim, dtype, out));
}

absl::StatusOr<Tensor> Softmax(const Stream& stream, const View& input,
                               int64_t dim, std::optional<DType> dtype) {
  return Allocating(SoftmaxInto, stream, input, dim, dtype);
}

absl::Status LogSoftmaxInto(const Stream& stream, const View& input,
                            int64_t dim, std::optional<DType> dtype,
                            const Output& out) {
  GEMOPS_OFFER_AS(
      stream,
      GEMOPS_ROW_CALL("_log_softmax", input, dim,
                      dtype.value_or(input.dtype()) != input.dtype(), out),
      LogSoftmaxInto, input, dim, dtype, out);
  return Named("log_softmax",
               Run<lanes::LogSoftmax>(stream, input, nullptr, dim, dtype, out));
}

absl::StatusOr<Tensor> LogSoftmax(const Stream& stream, const View& input,
                                  int64_t dim, std::optional<DType> dtype) {
  return Allocating(LogSoftmaxInto, stream, input, dim, dtype);
}

absl::Status SoftmaxBackwardInto(const Stream& stream, const View& grad,
                                 const View& output, int64_t dim,
                                 std::optional<DType> dtype,
                                 const Output& out) {
  GEMOPS_OFFER_AS(stream,
                  GEMOPS_ROW_CALL("_softmax_backward_data", grad, output, dim,
                                  dtype.value_or(output.dtype()), out),
                  SoftmaxBackwardInto, grad, output, dim, dtype, out);
  return Named("softmax_backward", Run<lanes::SoftmaxBackward>(
                                       stream, output, &grad, dim, dtype, out));
}

absl::StatusOr<Tensor> SoftmaxBackward(const Stream& stream, const View& grad,
                                       const View& output, int64_t dim,
                                       std::optional<DType> dtype) {
  return Allocating(SoftmaxBackwardInto, stream, grad, output, dim, dtype);
}

absl::Status LogSoftmaxBackwardInto(const Stream& stream, const View& grad,
                                    const View& output, int64_t dim,
                                    std::optional<DType> dtype,
                                    const Output& out) {
  GEMOPS_OFFER_AS(stream,
                  GEMOPS_ROW_CALL("_log_softmax_backward_data", grad, output,
                                  dim, dtype.value_or(output.dtype()), out),
                  LogSoftmaxBackwardInto, grad, output, dim, dtype, out);
  return Named(
      "log_softmax_backward",
      Run<lanes::LogSoftmaxBackward>(stream, output, &grad, dim, dtype, out));
}

absl::StatusOr<Tensor> LogSoftmaxBackward(const Stream& stream,
                                          const View& grad, const View& output,
                                          int64_t dim,
                                          std::optional<DType> dtype) {
  return Allocating(LogSoftmaxBackwardInto, stream, grad, output, dim, dtype);
}

namespace pytorch {
namespace {

// PyTorch converts only float16, and only on a GPU.
absl::Status CheckConverts(const Stream& stream, DType half) {
  return Require(IsGpu(stream) && half == DType::kFloat16,
                 "the dtype changes as only float16 does on a GPU");
}

template <auto kInto>
absl::Status Forward(const Stream& stream, const View& input, int64_t dim,
                     bool half_to_float, const Output& out) {
  if (half_to_float) {
    GEMOPS_RETURN_IF_ERROR(CheckConverts(stream, input.dtype()));
  }
  return kInto(stream, input, dim,
               half_to_float ? DType::kFloat32 : input.dtype(), out);
}

template <auto kInto>
absl::Status Backward(const Stream& stream, const View& grad,
                      const View& output, int64_t dim, DType input_dtype,
                      const Output& out) {
  if (input_dtype != grad.dtype()) {
    GEMOPS_RETURN_IF_ERROR(CheckConverts(stream, input_dtype));
  }
  return kInto(stream, grad, output, dim, input_dtype, out);
}

}  // namespace
}  // namespace pytorch

GEMOPS_ROWS(Declare<pytorch::Forward<SoftmaxInto>>(
                "_softmax(input, dim, half_to_float)", pytorch::kFacts),
            Declare<pytorch::Forward<LogSoftmaxInto>>(
                "_log_softmax(input, dim, half_to_float)", pytorch::kFacts),
            Declare<pytorch::Backward<SoftmaxBackwardInto>>(
                "_softmax_backward_data(grad, output, dim, input_dtype)",
                pytorch::kFacts),
            Declare<pytorch::Backward<LogSoftmaxBackwardInto>>(
                "_log_softmax_backward_data(grad, output, dim, input_dtype)",
                pytorch::kFacts))

}  // namespace gemops
