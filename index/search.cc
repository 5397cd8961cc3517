#include "gemops/index/search.h"

#include <limits>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/engines/map/copy.h"
#include "gemops/engines/map/dense_stage.h"
#include "gemops/engines/search/engine.h"
#include "gemops/engines/select/engine.h"
#include "gemops/index/counting.h"
#include "gemops/index/read.h"
#include "gemops/index/rows.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/dim_order.h"
#include "gemops/ops/layout.h"

namespace gemops {
namespace {

using index::BytesOf;
using search::Question;

DimSpan SizesOf(const Operand& operand) {
  return operand.view() != nullptr ? operand.view()->sizes() : DimSpan();
}

absl::Status CheckOperand(const Stream& stream, std::string_view name,
                          const Operand& operand) {
  const View* const view = operand.view();
  if (view != nullptr) {
    GEMOPS_RETURN_IF_ERROR(CheckView(name, *view, stream.device()));
  }
  const DType dtype =
      view != nullptr ? view->dtype() : operand.scalar().dtype();
  return dtype == DType::kBool ? NotImplementedFor(dtype) : absl::OkStatus();
}

// One call, from its checked operands to its launch.
class Search {
 public:
  Search(const Stream& stream, const Operand& table, const Operand& values)
      : stream_(stream),
        table_(table),
        values_(values),
        dtype_(ResultType({table, values})),
        stage_(stream) {}

  absl::Status Run(Question question, DType result, const View* sorter,
                   const Output& output) {
    GEMOPS_DECLARE_OR_RETURN(
        out, index::ResolveApart(stream_, output,
                                 RowMajorSpec(result, SizesOf(values_)),
                                 {table_.view(), values_.view(), sorter}));
    if (out.numel() == 0 || StreamInternals::only_checks(stream_)) {
      return absl::OkStatus();
    }

    // It is rounded to the common dtype first, and then widened exactly.
    GEMOPS_DECLARE_OR_RETURN(rounded, Dense(table_));
    const DType wide = VisitDType(
        dtype_, []<class T>(T) { return DTypeOf<search::TableOf<T>>(); });
    GEMOPS_DECLARE_OR_RETURN(given, stage_.Input(rounded, wide));
    const bool is_set = question >= Question::kIsIn;
    const int64_t length = is_set ? given.numel() : given.sizes().back();
    const int64_t rows = is_set || length == 0 ? 1 : given.numel() / length;
    absl::StatusOr<View> table = given;
    if (is_set && length > search::kShortTable) table = Sorted(given);
    if (sorter != nullptr && length > 0) table = Ordered(given, *sorter);
    GEMOPS_RETURN_IF_ERROR(table.status());
    GEMOPS_DECLARE_OR_RETURN(values, Dense(values_));
    GEMOPS_DECLARE_OR_RETURN(dense, stage_.ForResult(out, result));
    GEMOPS_RETURN_IF_ERROR(search::Run(
        stream_, {question, dtype_, BytesOf(*table), BytesOf(values), rows,
                  length, out.numel() / rows, result, BytesOf(*dense)}));
    return stage_.Deliver(dense, out);
  }

 private:
  absl::StatusOr<View> Dense(const Operand& operand) {
    if (operand.view() != nullptr) return stage_.Input(*operand.view(), dtype_);
    GEMOPS_DECLARE_OR_RETURN(number, stage_.New({}, dtype_));
    GEMOPS_RETURN_IF_ERROR(
        LaunchFill(stream_, operand.scalar().view(), number));
    return number;
  }

  absl::StatusOr<View> Sorted(const View& set) {
    const int64_t length = set.numel();
    GEMOPS_DECLARE_OR_RETURN(sorted, stage_.New({length}, set.dtype()));
    GEMOPS_DECLARE_OR_RETURN(order, stage_.New({length}, DType::kInt64));
    GEMOPS_RETURN_IF_ERROR(select::Run(
        stream_,
        {{set.dtype(), BytesOf(set), BytesOf(sorted), order.data<int64_t>()},
         select::Ranking::Of(set.dtype(), /*descending=*/false),
         1,
         length,
         length}));
    return sorted;
  }

  absl::StatusOr<View> Ordered(const View& table, const View& sorter) {
    GEMOPS_DECLARE_OR_RETURN(
        picked,
        index::SelectElements(table.sizes(), -1, sorter, stream_.device()));
    GEMOPS_DECLARE_OR_RETURN(ordered, stage_.New(table.sizes(), table.dtype()));
    GEMOPS_RETURN_IF_ERROR(index::Read(stream_, table, picked, ordered));
    return ordered;
  }

  const Stream& stream_;
  const Operand& table_;
  const Operand& values_;
  const DType dtype_;
  DenseStage stage_;
};

absl::Status CheckSorter(const Stream& stream, const View& sorter,
                         const View& sorted) {
  GEMOPS_RETURN_IF_ERROR(CheckView("sorter", sorter, stream.device()));
  if (sorter.dtype() != DType::kInt64 || sorter.sizes() != sorted.sizes()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "sorter must be int64", DimsToString(sorted.sizes()), ", but is ",
        sorter.dtype(), DimsToString(sorter.sizes())));
  }
  if (sorter.numel() == 0) return absl::OkStatus();
  GEMOPS_DECLARE_OR_RETURN(greatest,
                           index::Measure(stream, sorter, index::GreatestOf));
  if (greatest >= 0 && greatest < sorted.sizes().back()) {
    return absl::OkStatus();
  }
  return absl::OutOfRangeError(
      absl::StrCat("sorter has ", greatest, ", but a row has ",
                   sorted.sizes().back(), " elements"));
}

absl::Status RunSearch(const Stream& stream, const View& sorted,
                       const Operand& values, const SearchOptions& options,
                       const Output& out) {
  const Operand table = sorted;
  GEMOPS_RETURN_IF_ERROR(CheckOperand(stream, "sorted", table));
  GEMOPS_RETURN_IF_ERROR(CheckOperand(stream, "values", values));
  const DimSpan sizes = SizesOf(values);
  const int rank = sorted.rank();
  if (rank != 1 && (rank == 0 || std::ssize(sizes) != rank ||
                    sizes.first(rank - 1) != sorted.sizes().first(rank - 1))) {
    return absl::InvalidArgumentError(absl::StrCat(
        "sorted must be a vector, or differ from the values only in its last "
        "size, but they are ",
        DimsToString(sorted.sizes()), " and ", DimsToString(sizes)));
  }
  if (options.out_int32 &&
      sorted.sizes().back() >= std::numeric_limits<int32_t>::max()) {
    return absl::InvalidArgumentError("a row is too long for int32 positions");
  }
  if (options.sorter) {
    GEMOPS_RETURN_IF_ERROR(CheckSorter(stream, *options.sorter, sorted));
  }
  return Search(stream, table, values)
      .Run(options.right ? Question::kRight : Question::kLeft,
           options.out_int32 ? DType::kInt32 : DType::kInt64,
           options.sorter ? &*options.sorter : nullptr, out);
}

absl::Status RunIsin(const Stream& stream, const Operand& elements,
                     const Operand& test_elements, bool invert,
                     const Output& out) {
  GEMOPS_RETURN_IF_ERROR(CheckOperand(stream, "elements", elements));
  GEMOPS_RETURN_IF_ERROR(CheckOperand(stream, "test_elements", test_elements));
  return Search(stream, test_elements, elements)
      .Run(invert ? Question::kIsNotIn : Question::kIsIn, DType::kBool, nullptr,
           out);
}

// The rows, which have the parameters of PyTorch's.

absl::Status SearchsortedRow(const Stream& stream, const View& sorted,
                             const Operand& values, bool out_int32, bool right,
                             std::optional<std::string_view> side,
                             const std::optional<View>& sorter,
                             const Output& out) {
  if (side && side != "right" && (side != "left" || right)) {
    return absl::InvalidArgumentError(
        R"(searchsorted: side must be "right", or else "left" without right)");
  }
  return SearchsortedInto(stream, sorted, values,
                          {right || side == "right", out_int32, sorter}, out);
}

absl::Status BucketizeRow(const Stream& stream, const Operand& input,
                          const View& boundaries, bool out_int32, bool right,
                          const Output& out) {
  if (boundaries.rank() != 1) {
    return absl::InvalidArgumentError(
        "bucketize: boundaries must have one dim");
  }
  return Named("bucketize",
               RunSearch(stream, boundaries, input, {right, out_int32}, out));
}

absl::Status IsinRow(const Stream& stream, const Operand& elements,
                     const Operand& test_elements, bool /*assume_unique*/,
                     bool invert, const Output& out) {
  return IsinInto(stream, elements, test_elements, invert, out);
}

}  // namespace

absl::Status SearchsortedInto(const Stream& stream, const View& sorted,
                              const Operand& values,
                              const SearchOptions& options, const Output& out) {
  GEMOPS_OFFER(stream, "searchsorted", sorted, values, options.out_int32,
               options.right, std::nullopt, options.sorter, out);
  return Named("searchsorted", RunSearch(stream, sorted, values, options, out));
}

absl::StatusOr<Tensor> Searchsorted(const Stream& stream, const View& sorted,
                                    const Operand& values,
                                    const SearchOptions& options) {
  return Allocating(SearchsortedInto, stream, sorted, values, options);
}

absl::Status IsinInto(const Stream& stream, const Operand& elements,
                      const Operand& test_elements, bool invert,
                      const Output& out) {
  GEMOPS_OFFER(stream, "isin", elements, test_elements, /*assume_unique=*/false,
               invert, out);
  return Named("isin", RunIsin(stream, elements, test_elements, invert, out));
}

absl::StatusOr<Tensor> Isin(const Stream& stream, const Operand& elements,
                            const Operand& test_elements, bool invert) {
  return Allocating(IsinInto, stream, elements, test_elements, invert);
}

constexpr OpFacts kOfNumbers = {Family::kIndex, kNumberDTypes};

GEMOPS_ROWS(
    Declare<SearchsortedRow>(
        "searchsorted(sorted, values, out_int32, right, side, sorter)",
        kOfNumbers),
    Declare<BucketizeRow>("bucketize(input, boundaries, out_int32, right)",
                          kOfNumbers),
    Declare<IsinRow>("isin(elements, test_elements, assume_unique, invert)",
                     kOfNumbers))

}  // namespace gemops
