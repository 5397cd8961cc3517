// The ops that write, as PyTorch's kernels have them. Whatever those do in a
// fixed order, these do too.

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/index/rows.h"
#include "gemops/index/scatter.h"

namespace gemops {
namespace {

using Words = absl::Span<const std::pair<std::string_view, Combine>>;

absl::StatusOr<Combine> Parse(std::string_view word, Words known) {
  for (const auto& [name, combine] : known) {
    if (name == word) return combine;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("there is no reduction '", word, "'"));
}

absl::Status ScatterRow(const Stream& stream, const View& input, int64_t dim,
                        const View& index, const Operand& source,
                        std::optional<std::string_view> reduce,
                        Ordering ordering, const Output& out) {
  if (!reduce) {
    return ScatterInto(stream, input, dim, index, source,
                       stream.device().is_cpu() ? Ordering::kAll : ordering,
                       out);
  }
  GEMOPS_DECLARE_OR_RETURN(combine,
                           Parse(*reduce, {{"add", Combine::kSum},
                                           {"multiply", Combine::kProduct}}));
  return ScatterReduceInto(stream, input, dim, index, source, combine,
                           /*include_self=*/true, ordering, out);
}

absl::Status ScatterReduceRow(const Stream& stream, const View& input,
                              int64_t dim, const View& index,
                              const View& source, std::string_view reduce,
                              std::optional<bool> include_self,
                              Ordering ordering, const Output& out) {
  GEMOPS_DECLARE_OR_RETURN(combine, Parse(reduce, {{"sum", Combine::kSum},
                                                   {"prod", Combine::kProduct},
                                                   {"mean", Combine::kMean},
                                                   {"amax", Combine::kMax},
                                                   {"max", Combine::kMax},
                                                   {"amin", Combine::kMin},
                                                   {"min", Combine::kMin}}));
  return ScatterReduceInto(stream, input, dim, index, source, combine,
                           include_self.value_or(true), ordering, out);
}

absl::Status IndexAddRow(const Stream& stream, const View& input, int64_t dim,
                         const View& index, const View& source,
                         const std::optional<Scalar>& alpha, Ordering ordering,
                         const Output& out) {
  return IndexAddInto(stream, input, dim, index, source, alpha.value_or(1),
                      ordering, out);
}

absl::Status IndexPutRow(const Stream& stream, const View& input,
                         ViewList indices, DimSpan dims, const View& source,
                         bool accumulate, Ordering ordering,
                         const Output& out) {
  return IndexPutInto(stream, input, index::ViewsOf(indices), dims, source,
                      accumulate, accumulate ? Ordering::kAll : ordering, out);
}

// The gradient of `x[i]` calls this one.
absl::Status IndexPutImplRow(const Stream& stream, const View& input,
                             ViewList indices, DimSpan dims, const View& source,
                             bool accumulate, bool, Ordering ordering,
                             const Output& out) {
  return IndexPutRow(stream, input, indices, dims, source, accumulate, ordering,
                     out);
}

}  // namespace

GEMOPS_ROWS(
    Declare<ScatterRow>("scatter(input, dim, index, source, reduce, any_order)",
                        index::kFacts),
    Declare<ScatterAddInto>("scatter_add(input, dim, index, source, any_order)",
                            index::kFacts),
    Declare<ScatterReduceRow>("scatter_reduce(input, dim, index, source, "
                              "reduce, include_self, any_order)",
                              index::kFacts),
    Declare<IndexAddRow>(
        "index_add(input, dim, index, source, alpha, any_order)",
        index::kFacts),
    Declare<IndexCopyInto>("index_copy(input, dim, index, source, any_order)",
                           index::kFacts),
    Declare<IndexFillInto>("index_fill(input, dim, index, value)",
                           index::kFacts),
    Declare<IndexPutRow>(
        "index_put(input, indices, dims, source, accumulate, any_order)",
        index::kFacts),
    Declare<IndexPutImplRow>("_index_put_impl(input, indices, dims, source, "
                             "accumulate, unsafe, any_order)",
                             index::kFacts),
    Declare<EmbeddingBackwardInto>(
        "embedding_dense_backward(grad, indices, num_weights, padding_idx, "
        "scale_grad_by_freq)",
        {Family::kIndex, kFloatDTypes}))

}  // namespace gemops
