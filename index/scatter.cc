#include "gemops/index/scatter.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/index/write.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/cpu/tile.h"
#include "gemops/ops/declare.h"
#include "gemops/ops/dim_order.h"
#include "gemops/ops/layout.h"

namespace gemops {
namespace {

using index::Selection;
using index::Writing;

absl::Status CheckOperands(const Stream& stream, const View& input,
                           const Operand& source) {
  GEMOPS_RETURN_IF_ERROR(CheckStoredView("input", input, stream.device()));
  const View* view = source.view();
  if (view == nullptr) {
    GEMOPS_RETURN_IF_ERROR(CheckDType(input.dtype()));
    return CheckFits("value", source.scalar(), input.dtype());
  }
  const bool is_read_at_once = view->rank() == 0 && view->device().is_cpu();
  GEMOPS_RETURN_IF_ERROR(CheckStoredView(
      "source", *view, is_read_at_once ? Device::Cpu() : stream.device()));
  return CheckSameDType("source", input.dtype(), *view);
}

absl::Status CheckInt64(const View& index) {
  if (index.dtype() == DType::kInt64) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("index has dtype ", index.dtype(), ", not int64"));
}

absl::Status SourceError(const View& source, const Selection& selection) {
  return absl::InvalidArgumentError(
      absl::StrCat("source has sizes ", DimsToString(source.sizes()),
                   ", but the indices name ", DimsToString(selection.sizes)));
}

absl::Status WriteRowMajor(const Stream& stream, const View& input,
                           const Selection& selection, const Writing& writing,
                           const Output& out) {
  return index::Write(stream, &input, selection, writing,
                      RowMajorSpec(input.dtype(), input.sizes()), out);
}

absl::Status WriteElements(const Stream& stream, const View& input, int64_t dim,
                           const View& index, Writing writing,
                           const Output& out) {
  GEMOPS_RETURN_IF_ERROR(CheckOperands(stream, input, writing.source));
  GEMOPS_DECLARE_OR_RETURN(
      elements,
      index::SelectElements(input.sizes(), dim, index, stream.device()));
  const View* source = writing.source.view();
  if (source == nullptr || index.numel() == 0) {
    return WriteRowMajor(stream, input, elements, writing, out);
  }
  bool covers = std::max(source->rank(), 1) == std::max(index.rank(), 1);
  for (int each = 0; covers && each < std::max(index.rank(), 1); ++each) {
    covers = index::SizeAlong(index, each) <= index::SizeAlong(*source, each);
  }
  if (!covers) return SourceError(*source, elements);
  const int rank = std::min(source->rank(), index.rank());
  const View used(source->data(), source->dtype(), index.sizes().first(rank),
                  source->strides().first(rank), source->device());
  writing.source = used;
  return WriteRowMajor(stream, input, elements, writing, out);
}

absl::Status WriteSlices(const Stream& stream, const View& input, int64_t dim,
                         const View& index, const Writing& writing,
                         const Output& out) {
  GEMOPS_RETURN_IF_ERROR(CheckOperands(stream, input, writing.source));
  GEMOPS_DECLARE_OR_RETURN(
      slices, index::SelectSlices(input.sizes(), dim, index, stream.device()));
  const View& source = *writing.source.view();
  const bool replaces = writing.combine == Combine::kReplace;
  if (replaces) GEMOPS_RETURN_IF_ERROR(CheckInt64(index));
  GEMOPS_RETURN_IF_ERROR(CheckFits("alpha", writing.scale, input.dtype()));
  const bool fits = source.rank() == 0 ? SameDims(slices.sizes, {1})
                                       : SameDims(slices.sizes, source.sizes());
  if (!fits || (!replaces && source.rank() != input.rank())) {
    return SourceError(source, slices);
  }
  return WriteRowMajor(stream, input, slices, writing, out);
}

// A tensor on the CPU is read, so that it may have any dtype.
absl::StatusOr<Operand> FillValue(const Operand& value) {
  const View* view = value.view();
  if (view == nullptr) return value;
  if (view->rank() != 0) {
    return absl::InvalidArgumentError("value is a tensor that has dims");
  }
  if (!view->device().is_cpu() || IsStorageOnly(view->dtype())) return value;
  GEMOPS_RETURN_IF_ERROR(CheckView("value", *view, Device::Cpu()));
  const auto read = [&]<class T>(T number) {
    cpu::Cast(view->data(), view->dtype(), &number, DTypeOf<T>(), 1);
    return Operand(number);
  };
  return IsFloating(view->dtype()) ? read(0.0) : read(int64_t{0});
}

absl::Status RunIndexFill(const Stream& stream, const View& input, int64_t dim,
                          const View& index, const Operand& given,
                          const Output& out) {
  GEMOPS_DECLARE_OR_RETURN(value, FillValue(given));
  GEMOPS_RETURN_IF_ERROR(CheckOperands(stream, input, value));
  GEMOPS_DECLARE_OR_RETURN(
      slices, index::SelectSlices(input.sizes(), dim, index, stream.device()));
  GEMOPS_RETURN_IF_ERROR(CheckInt64(index));
  slices.wraps = true;
  return index::Write(stream, &input, slices,
                      {value, Combine::kReplace, Ordering::kNone},
                      SpecLike(input), out);
}

absl::Status RunIndexPut(const Stream& stream, const View& input,
                         absl::Span<const View> indices, DimSpan dims,
                         const Writing& writing, const Output& out) {
  GEMOPS_RETURN_IF_ERROR(CheckOperands(stream, input, writing.source));
  GEMOPS_DECLARE_OR_RETURN(picked, index::SelectByMany(input.sizes(), indices,
                                                       dims, stream.device()));
  GEMOPS_RETURN_IF_ERROR(picked.Base(input).Validate());
  const View* source = writing.source.view();
  if (source != nullptr && !source->Expand(picked.sizes).ok()) {
    return SourceError(*source, picked);
  }
  return index::Write(stream, &input, picked, writing, SpecLike(input), out);
}

absl::Status RunEmbeddingBackward(const Stream& stream, const View& grad,
                                  const View& indices, int64_t rows,
                                  int64_t padding, bool averages,
                                  const Output& out) {
  GEMOPS_RETURN_IF_ERROR(CheckView("grad", grad, stream.device()));
  if (!IsFloating(grad.dtype())) {
    return NotImplementedFor(grad.dtype());
  }
  if (rows < 0) return absl::InvalidArgumentError("rows is negative");
  const Dims sizes = {rows, grad.rank() > 0 ? grad.sizes().back() : 0};
  GEMOPS_DECLARE_OR_RETURN(selection,
                           index::SelectRows(sizes, indices, stream.device()));
  if (!SameDims(grad.sizes(), selection.sizes)) {
    return SourceError(grad, selection);
  }
  return index::Write(stream, nullptr, selection,
                      {.source = grad,
                       .combine = averages ? Combine::kMean : Combine::kSum,
                       .ordering = Ordering::kArithmetic,
                       .includes_self = !averages,
                       .skipped = padding},
                      RowMajorSpec(grad.dtype(), sizes), out);
}

// The word of the row scatter_reduce, which has none for a replacement.
std::string_view WordFor(Combine combine) {
  switch (combine) {
    case Combine::kSum:
      return "sum";
    case Combine::kProduct:
      return "prod";
    case Combine::kMean:
      return "mean";
    case Combine::kMax:
      return "amax";
    case Combine::kMin:
      return "amin";
    default:
      return "";
  }
}

}  // namespace

absl::Status ScatterReduceInto(const Stream& stream, const View& input,
                               int64_t dim, const View& index,
                               const Operand& source, Combine combine,
                               bool include_self, Ordering ordering,
                               const Output& out) {
  GEMOPS_OFFER_AS(
      stream,
      GEMOPS_ROW_CALL("scatter_reduce", input, dim, index, source,
                      WordFor(combine), include_self,
                      ordering == Ordering::kNone, out)
          .If(source.view() != nullptr && !WordFor(combine).empty()),
      ScatterReduceInto, input, dim, index, source, combine, include_self,
      ordering, out);
  return Named("scatter_reduce",
               WriteElements(stream, input, dim, index,
                             {source, combine, ordering, include_self}, out));
}

absl::StatusOr<Tensor> ScatterReduce(const Stream& stream, const View& input,
                                     int64_t dim, const View& index,
                                     const Operand& source, Combine combine,
                                     bool include_self, Ordering ordering) {
  return Allocating(ScatterReduceInto, stream, input, dim, index, source,
                    combine, include_self, ordering);
}

absl::Status ScatterInto(const Stream& stream, const View& input, int64_t dim,
                         const View& index, const Operand& source,
                         Ordering ordering, const Output& out) {
  GEMOPS_OFFER_AS(
      stream,
      GEMOPS_ROW_CALL("scatter", input, dim, index, source, std::nullopt,
                      ordering == Ordering::kNone, out),
      ScatterInto, input, dim, index, source, ordering, out);
  return Named("scatter",
               WriteElements(stream, input, dim, index,
                             {source, Combine::kReplace, ordering}, out));
}

absl::StatusOr<Tensor> Scatter(const Stream& stream, const View& input,
                               int64_t dim, const View& index,
                               const Operand& source, Ordering ordering) {
  return Allocating(ScatterInto, stream, input, dim, index, source, ordering);
}

absl::Status ScatterAddInto(const Stream& stream, const View& input,
                            int64_t dim, const View& index,
                            const Operand& source, Ordering ordering,
                            const Output& out) {
  GEMOPS_OFFER_AS(stream,
                  GEMOPS_ROW_CALL("scatter_add", input, dim, index, source,
                                  ordering == Ordering::kNone, out),
                  ScatterAddInto, input, dim, index, source, ordering, out);
  return Named("scatter_add",
               WriteElements(stream, input, dim, index,
                             {source, Combine::kSum, ordering}, out));
}

absl::StatusOr<Tensor> ScatterAdd(const Stream& stream, const View& input,
                                  int64_t dim, const View& index,
                                  const Operand& source, Ordering ordering) {
  return Allocating(ScatterAddInto, stream, input, dim, index, source,
                    ordering);
}

absl::Status IndexAddInto(const Stream& stream, const View& input, int64_t dim,
                          const View& index, const View& source,
                          const Scalar& alpha, Ordering ordering,
                          const Output& out) {
  GEMOPS_OFFER_AS(stream,
                  GEMOPS_ROW_CALL("index_add", input, dim, index, source, alpha,
                                  ordering == Ordering::kNone, out),
                  IndexAddInto, input, dim, index, source, alpha, ordering,
                  out);
  return Named("index_add", WriteSlices(stream, input, dim, index,
                                        {.source = source,
                                         .combine = Combine::kSum,
                                         .ordering = ordering,
                                         .scale = alpha},
                                        out));
}

absl::StatusOr<Tensor> IndexAdd(const Stream& stream, const View& input,
                                int64_t dim, const View& index,
                                const View& source, const Scalar& alpha,
                                Ordering ordering) {
  return Allocating(IndexAddInto, stream, input, dim, index, source, alpha,
                    ordering);
}

absl::Status IndexCopyInto(const Stream& stream, const View& input, int64_t dim,
                           const View& index, const View& source,
                           Ordering ordering, const Output& out) {
  GEMOPS_OFFER_AS(stream,
                  GEMOPS_ROW_CALL("index_copy", input, dim, index, source,
                                  ordering == Ordering::kNone, out),
                  IndexCopyInto, input, dim, index, source, ordering, out);
  return Named("index_copy",
               WriteSlices(stream, input, dim, index,
                           {source, Combine::kReplace, ordering}, out));
}

absl::StatusOr<Tensor> IndexCopy(const Stream& stream, const View& input,
                                 int64_t dim, const View& index,
                                 const View& source, Ordering ordering) {
  return Allocating(IndexCopyInto, stream, input, dim, index, source, ordering);
}

absl::Status IndexFillInto(const Stream& stream, const View& input, int64_t dim,
                           const View& index, const Operand& value,
                           const Output& out) {
  GEMOPS_OFFER(stream, "index_fill", input, dim, index, value, out);
  return Named("index_fill",
               RunIndexFill(stream, input, dim, index, value, out));
}

absl::StatusOr<Tensor> IndexFill(const Stream& stream, const View& input,
                                 int64_t dim, const View& index,
                                 const Operand& value) {
  return Allocating(IndexFillInto, stream, input, dim, index, value);
}

absl::Status IndexPutInto(const Stream& stream, const View& input,
                          absl::Span<const View> indices, DimSpan dims,
                          const Operand& source, bool accumulate,
                          Ordering ordering, const Output& out) {
  GEMOPS_OFFER_AS(stream,
                  GEMOPS_ROW_CALL("index_put", input, indices, dims, source,
                                  accumulate, ordering == Ordering::kNone, out)
                      .If(source.view() != nullptr),
                  IndexPutInto, input, indices, dims, source, accumulate,
                  ordering, out);
  const Combine combine = accumulate ? Combine::kSum : Combine::kReplace;
  return Named("index_put", RunIndexPut(stream, input, indices, dims,
                                        {source, combine, ordering}, out));
}

absl::StatusOr<Tensor> IndexPut(const Stream& stream, const View& input,
                                absl::Span<const View> indices, DimSpan dims,
                                const Operand& source, bool accumulate,
                                Ordering ordering) {
  return Allocating(IndexPutInto, stream, input, indices, dims, source,
                    accumulate, ordering);
}

absl::Status EmbeddingBackwardInto(const Stream& stream, const View& grad,
                                   const View& indices, int64_t rows,
                                   std::optional<int64_t> padding,
                                   bool averages, const Output& out) {
  GEMOPS_OFFER(stream, "embedding_dense_backward", grad, indices, rows, padding,
               averages, out);
  return Named("embedding_backward",
               RunEmbeddingBackward(stream, grad, indices, rows,
                                    padding.value_or(-1), averages, out));
}

absl::StatusOr<Tensor> EmbeddingBackward(const Stream& stream, const View& grad,
                                         const View& indices, int64_t rows,
                                         std::optional<int64_t> padding,
                                         bool averages) {
  return Allocating(EmbeddingBackwardInto, stream, grad, indices, rows, padding,
                    averages);
}

}  // namespace gemops
