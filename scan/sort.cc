#include "gemops/scan/sort.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/engines/select/engine.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/declare.h"
#include "gemops/ops/dim_order.h"
#include "gemops/ops/launch.h"
#include "gemops/ops/layout.h"
#include "gemops/scan/stage.h"

namespace gemops {
namespace {

// Without `k` it sorts, and either output may be null.
absl::Status Select(const Stream& stream, const View& input,
                    std::optional<int64_t> k, int64_t dim, bool descending,
                    const Output* values, const Output* indices) {
  GEMOPS_RETURN_IF_ERROR(CheckView("input", input, stream.device()));
  GEMOPS_DECLARE_OR_RETURN(along, WrapDim(dim, input.rank()));
  const int64_t length = input.rank() == 0 ? 1 : input.sizes()[along];
  if (k && (*k < 0 || *k > length)) {
    return absl::InvalidArgumentError(
        absl::StrCat("k is ", *k, ", but the dim has size ", length));
  }
  Dims sizes(input.sizes().begin(), input.sizes().end());
  const int64_t kept = k && !sizes.empty() ? sizes[along] = *k : length;
  const DType dtype = input.dtype();
  GEMOPS_DECLARE_OR_RETURN(
      results, scan::Resolve(stream, input,
                             k ? RowMajorSpec(dtype, sizes) : SpecLike(input),
                             values, indices, /*in_place=*/false));
  if (values != nullptr) {
    GEMOPS_RETURN_IF_ERROR(CheckSameDType("values", dtype, *results.values));
  }
  if (input.numel() == 0 || kept == 0) return absl::OkStatus();

  Dims order = MemoryOrder(input);
  if (!order.empty()) {
    int64_t* const own = std::ranges::find(order, along);
    std::rotate(order.begin(), own, own + 1);
  }
  return scan::RunStaged(
      stream, {SizeOf(dtype) == 1 ? DType::kInt16 : dtype, order, false}, input,
      results, [&](const Stream& own, DenseArrays arrays) -> absl::Status {
        // An accelerator's kernels always find the indices.
        Scratch unwanted(own);
        if (arrays.indices == nullptr && !own.device().is_cpu()) {
          GEMOPS_RETURN_IF_ERROR(
              unwanted.Allocate(input.numel() * sizeof(int64_t)));
          arrays.indices = reinterpret_cast<int64_t*>(unwanted.data());
        }
        return select::Run(
            own, select::TopKWork{arrays,
                                  select::Ranking::Of(arrays.dtype, descending),
                                  input.numel() / length, length, kept});
      });
}

// These have the parameters of PyTorch's, which may ask for less than they get.

absl::Status SortRow(const Stream& stream, const View& input,
                     std::optional<int64_t> dim, bool descending, bool,
                     const Output& values, const Output& indices) {
  return SortInto(stream, input, dim.value_or(-1), descending, values, indices);
}

absl::Status ArgsortRow(const Stream& stream, const View& input,
                        std::optional<int64_t> dim, bool descending,
                        const Output& indices) {
  return ArgsortInto(stream, input, dim.value_or(-1), descending, indices);
}

absl::Status SortValuesRow(const Stream& stream, const View& input,
                           std::optional<int64_t> dim, bool descending,
                           const Output& out) {
  return SortValuesInto(stream, input, dim.value_or(-1), descending, out);
}

absl::Status TopkRow(const Stream& stream, const View& input, int64_t k,
                     std::optional<int64_t> dim, std::optional<bool> largest,
                     bool, const Output& values, const Output& indices) {
  return TopkInto(stream, input, k, dim.value_or(-1), largest.value_or(true),
                  values, indices);
}

}  // namespace

absl::Status SortInto(const Stream& stream, const View& input, int64_t dim,
                      bool descending, const Output& values,
                      const Output& indices) {
  GEMOPS_OFFER(stream, "sort", input, dim, descending, /*stable=*/true, values,
               indices);
  return Named("sort",
               Select(stream, input, {}, dim, descending, &values, &indices));
}

absl::StatusOr<ValuesAndIndices> Sort(const Stream& stream, const View& input,
                                      int64_t dim, bool descending) {
  return scan::AllocatingBoth(SortInto, stream, input, dim, descending);
}

absl::Status ArgsortInto(const Stream& stream, const View& input, int64_t dim,
                         bool descending, const Output& indices) {
  GEMOPS_OFFER(stream, "argsort", input, dim, descending, indices);
  return Named("argsort",
               Select(stream, input, {}, dim, descending, nullptr, &indices));
}

absl::StatusOr<Tensor> Argsort(const Stream& stream, const View& input,
                               int64_t dim, bool descending) {
  return Allocating(ArgsortInto, stream, input, dim, descending);
}

absl::Status SortValuesInto(const Stream& stream, const View& input,
                            int64_t dim, bool descending, const Output& out) {
  GEMOPS_OFFER(stream, "sort_values", input, dim, descending, out);
  return Named("sort_values",
               Select(stream, input, {}, dim, descending, &out, nullptr));
}

absl::StatusOr<Tensor> SortValues(const Stream& stream, const View& input,
                                  int64_t dim, bool descending) {
  return Allocating(SortValuesInto, stream, input, dim, descending);
}

absl::Status TopkInto(const Stream& stream, const View& input, int64_t k,
                      int64_t dim, bool largest, const Output& values,
                      const Output& indices) {
  GEMOPS_OFFER(stream, "topk", input, k, dim, largest, /*sorted=*/true, values,
               indices);
  return Named("topk",
               Select(stream, input, k, dim, largest, &values, &indices));
}

absl::StatusOr<ValuesAndIndices> Topk(const Stream& stream, const View& input,
                                      int64_t k, int64_t dim, bool largest) {
  return scan::AllocatingBoth(TopkInto, stream, input, k, dim, largest);
}

// PyTorch's argsort only calls its sort, and it has no sort of values alone.
GEMOPS_ROWS(
    Declare<SortRow>("sort(input, dim, descending, stable)", {Family::kScan}),
    Declare<ArgsortRow>("argsort(input, dim, descending)",
                        {.family = Family::kScan, .serves_pytorch = false}),
    Declare<SortValuesRow>("sort_values(input, dim, descending)",
                           {.family = Family::kScan, .serves_pytorch = false}),
    Declare<TopkRow>("topk(input, k, dim, largest, sorted)", {Family::kScan}))

}  // namespace gemops
