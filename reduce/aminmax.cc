#include "gemops/reduce/aminmax.h"

#include <cmath>
#include <optional>

#include "gemops/ops/checks.h"
#include "gemops/ops/overlap.h"
#include "gemops/reduce/amax.h"
#include "gemops/reduce/amin.h"
#include "gemops/reduce/row_reduction.h"

namespace gemops {
namespace lanes {
namespace {
#include "gemops/reduce/aminmax-inl.h"
}  // namespace
}  // namespace lanes

GEMOPS_ROW_OP_GROUP(AminmaxPrograms);

namespace {

using row::Array;

absl::Status RunOnInts(const Stream& stream, const View& input, DimSpan dims,
                       bool keepdim, const Output& least,
                       const Output& greatest) {
  // The first output is not written until the second has been accepted.
  const auto both = [&](const TensorSpec& spec) -> absl::StatusOr<MutableView> {
    GEMOPS_DECLARE_OR_RETURN(first,
                             ResolveOutput("least", least, spec, stream));
    GEMOPS_DECLARE_OR_RETURN(second,
                             ResolveOutput("greatest", greatest, spec, stream));
    GEMOPS_RETURN_IF_ERROR(CheckSameDType("least", spec.dtype, first));
    if (Overlaps(first, input)) return OverlapError("least", "input");
    if (Overlaps(first, second)) return OverlapError("greatest", "least");
    GEMOPS_RETURN_IF_ERROR(AmaxInto(stream, input, dims, keepdim, second));
    return first;
  };
  return AminInto(stream, input, dims, keepdim, both);
}

absl::Status RunOne(const Stream& stream, const View& input, DimSpan dims,
                    bool keepdim, const Output& least, const Output& greatest) {
  if (!IsFloating(input.dtype())) {
    return RunOnInts(stream, input, dims, keepdim, least, greatest);
  }
  Job job(stream);
  GEMOPS_RETURN_IF_ERROR(job.Accept("input", input));
  GEMOPS_DECLARE_OR_RETURN(reduction,
                           reduce::RowReduction::Of(input, dims, keepdim));
  GEMOPS_RETURN_IF_ERROR(
      reduce::CheckHasElements(input, reduction.reduced(), !dims.empty()));
  const lanes::Range program = {
      reduction.Write(job, "least", least, input.dtype()),
      reduction.Write(job, "greatest", greatest, input.dtype())};
  reduction.Run<lanes::MergeRanges>(job, program, input.dtype());
  return job.Finish();
}

absl::Status RunEach(const Stream& stream, absl::Span<const View> inputs,
                     const Output& out) {
  Job job(stream);
  GEMOPS_RETURN_IF_ERROR(
      reduce::AcceptEach(job, inputs, /*needs_elements=*/true));
  const DType dtype = inputs[0].dtype();
  const int64_t count = std::ssize(inputs);
  const Array maxima =
      job.Write("out", out, {dtype, {count}, {1}}, row::Fit::kSameDType);
  if (IsFloating(dtype)) {
    reduce::ReduceEach<lanes::MergeRanges>(
        job, inputs, dtype, maxima, -INFINITY, /*writes_partials=*/false,
        [](Array to) { return lanes::Range{{}, to}; });
    return job.Finish();
  }
  const Device device = job.stream().device();
  for (int64_t i = 0; i < count && job.ok(); ++i) {
    const Array input = job.Read(inputs[i], dtype, MemoryOrder(inputs[i]));
    if (!job.ok()) break;
    GEMOPS_RETURN_IF_ERROR(AmaxInto(
        job.stream(), {input.data, dtype, {inputs[i].numel()}, device}, {},
        /*keepdim=*/false,
        MutableView(maxima.data + i * SizeOf(dtype), dtype, {}, device)));
  }
  return job.Finish();
}

absl::Status AlongDim(const Stream& stream, const View& input,
                      std::optional<int64_t> dim, bool keepdim,
                      const Output& least, const Output& greatest) {
  return AminmaxInto(stream, input, dim ? DimSpan(&*dim, 1) : DimSpan(),
                     keepdim, least, greatest);
}

absl::Status OfList(const Stream& stream, const ViewList& inputs,
                    const Output& out) {
  return MaxOfEachInto(stream, reduce::ViewsOf(inputs), out);
}

}  // namespace

absl::Status AminmaxInto(const Stream& stream, const View& input, DimSpan dims,
                         bool keepdim, const Output& least,
                         const Output& greatest) {
  GEMOPS_OFFER_AS(stream,
                  GEMOPS_ROW_CALL("aminmax", input, reduce::FirstOf(dims),
                                  keepdim, least, greatest)
                      .If(dims.size() <= 1),
                  AminmaxInto, input, dims, keepdim, least, greatest);
  return Named("aminmax",
               RunOne(stream, input, dims, keepdim, least, greatest));
}

absl::StatusOr<std::pair<Tensor, Tensor>> Aminmax(const Stream& stream,
                                                  const View& input,
                                                  DimSpan dims, bool keepdim) {
  return internal::IntoNewPair(
      stream, [&](const Output& least, const Output& greatest) {
        return AminmaxInto(stream, input, dims, keepdim, least, greatest);
      });
}

absl::Status MaxOfEachInto(const Stream& stream, absl::Span<const View> inputs,
                           const Output& out) {
  GEMOPS_OFFER(stream, "_foreach_max", inputs, out);
  return Named("max_of_each", RunEach(stream, inputs, out));
}

absl::StatusOr<Tensor> MaxOfEach(const Stream& stream,
                                 absl::Span<const View> inputs) {
  return Allocating(MaxOfEachInto, stream, inputs);
}

GEMOPS_ROWS(Declare<AlongDim>("aminmax(input, dim, keepdim)",
                              {.family = Family::kReduce}),
            Declare<OfList>("_foreach_max(inputs)",
                            {.family = Family::kReduce}))

}  // namespace gemops
