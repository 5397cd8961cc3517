#include "gemops/index/gather.h"

#include <algorithm>
#include <optional>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/device/stream_internals.h"
#include "gemops/index/locate.h"
#include "gemops/index/read.h"
#include "gemops/index/rows.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/dim_order.h"
#include "gemops/ops/infer.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/overlap.h"

namespace gemops {
namespace {

using index::Selection;

void Describe(const View& table, const Selection& selection,
              const TensorSpec& spec, Inference& inference) {
  inference.result = spec;
  if (selection.keys.size() != 1 || table.numel() == 0 ||
      selection.sizes != spec.sizes) {
    return;
  }
  const Selection::Key& key = selection.keys.front();
  const index::Bounds bounds = selection.BoundsOf(table, key);
  inference.call = GatherCall{selection.Base(table), key.index, bounds.size,
                              bounds.stride, bounds.wraps};
}

absl::Status ReadInto(const Stream& stream, const View& table,
                      const Selection& selection, const TensorSpec& spec,
                      const Output& output) {
  if (Inference* inference = Inference::Of(output)) {
    Describe(table, selection, spec, *inference);
    return absl::OkStatus();
  }
  GEMOPS_DECLARE_OR_RETURN(out, ResolveOutput("out", output, spec, stream));
  GEMOPS_RETURN_IF_ERROR(CheckSameDType("out", spec.dtype, out));
  GEMOPS_RETURN_IF_ERROR(index::CheckApart(out, selection));
  if (Overlaps(table, out)) return OverlapError("out", "input");
  return index::Read(stream, table, selection, out);
}

absl::Status RunEmbedding(const Stream& stream, const View& weight,
                          const View& indices, const Output& out) {
  GEMOPS_RETURN_IF_ERROR(CheckStoredView("weight", weight, stream.device()));
  GEMOPS_DECLARE_OR_RETURN(
      rows, index::SelectRows(weight.sizes(), indices, stream.device()));
  return ReadInto(stream, weight, rows,
                  RowMajorSpec(weight.dtype(), rows.sizes), out);
}

absl::Status RunIndexSelect(const Stream& stream, const View& input,
                            int64_t dim, const View& index, const Output& out) {
  GEMOPS_RETURN_IF_ERROR(CheckStoredView("input", input, stream.device()));
  GEMOPS_DECLARE_OR_RETURN(
      slices, index::SelectSlices(input.sizes(), dim, index, stream.device()));
  if (input.rank() == 0 && index.numel() != 1) {
    return absl::InvalidArgumentError(
        absl::StrCat("a 0-dim input takes one index, not ", index.numel()));
  }
  return ReadInto(
      stream, input, slices,
      RowMajorSpec(input.dtype(), DimSpan(slices.sizes).first(input.rank())),
      out);
}

absl::Status RunGather(const Stream& stream, const View& input, int64_t dim,
                       const View& index, const Output& out) {
  GEMOPS_RETURN_IF_ERROR(CheckStoredView("input", input, stream.device()));
  GEMOPS_DECLARE_OR_RETURN(
      elements,
      index::SelectElements(input.sizes(), dim, index, stream.device()));
  return ReadInto(stream, input, elements,
                  RowMajorSpec(input.dtype(), elements.sizes), out);
}

// An index as PyTorch reshapes it to `sizes`. A dim of size 1 then continues
// the run inside it, and the first run has the stride of the index's `last`
// dim.
View Reshaped(const View& index, DimSpan sizes, int64_t last) {
  Dims strides(sizes.size());
  int64_t next = last >= 0 ? BroadcastStride(index, sizes, last) : 1;
  for (int64_t d = std::ssize(sizes) - 1; d >= 0; --d) {
    strides[d] = sizes[d] == 1 ? next : BroadcastStride(index, sizes, d);
    if (__builtin_mul_overflow(strides[d], sizes[d], &next)) next = 0;
  }
  return {index.data(), index.dtype(), sizes, strides};
}

// The table and the indices vote on the layout.
TensorSpec SpecOf(const Stream& stream, const View& table,
                  const Selection& picked) {
  Dims sizes = picked.sizes;
  int64_t last = -1;
  for (int64_t d = 0; d < std::ssize(sizes); ++d) {
    if (picked.table_dims[d] >= 0) {
      sizes[d] = 1;
    } else {
      last = d;
    }
  }
  absl::InlinedVector<View, 2> views = {picked.Base(table)};
  for (const Selection::Key& key : picked.keys) {
    views.push_back(Reshaped(key.index, sizes, last));
  }
  // PyTorch's GPU kernel copies indices whose layouts differ.
  const auto differs = [&](const View& each) {
    return each.strides() != views.back().strides();
  };
  if (StreamInternals::has_gpu_strides(stream) &&
      std::any_of(views.begin() + 1, views.end(), differs)) {
    for (View& each : absl::MakeSpan(views).subspan(1)) {
      if (!each.is_row_major()) each = View(each.data(), each.dtype(), sizes);
    }
  }
  absl::InlinedVector<const View*, kMaxSlots> voters;
  for (const View& each : views) voters.push_back(&each);
  return {table.dtype(), picked.sizes,
          DenseStrides(picked.sizes, DimOrder(voters, picked.sizes))};
}

absl::Status RunIndex(const Stream& stream, const View& input,
                      absl::Span<const View> indices, DimSpan dims,
                      const Output& out) {
  GEMOPS_RETURN_IF_ERROR(CheckStoredView("input", input, stream.device()));
  GEMOPS_DECLARE_OR_RETURN(picked, index::SelectByMany(input.sizes(), indices,
                                                       dims, stream.device()));
  return ReadInto(stream, input, picked, SpecOf(stream, input, picked), out);
}

// These have the parameters of PyTorch's, some of which only its gradients use.

absl::Status EmbeddingRow(const Stream& stream, const View& weight,
                          const View& indices, std::optional<int64_t>, bool,
                          bool, const Output& out) {
  return EmbeddingInto(stream, weight, indices, out);
}

absl::Status GatherRow(const Stream& stream, const View& input, int64_t dim,
                       const View& index, bool, const Output& out) {
  return GatherInto(stream, input, dim, index, out);
}

absl::Status IndexRow(const Stream& stream, const View& input, ViewList indices,
                      DimSpan dims, const Output& out) {
  return IndexInto(stream, input, index::ViewsOf(indices), dims, out);
}

}  // namespace

absl::Status EmbeddingInto(const Stream& stream, const View& weight,
                           const View& indices, const Output& out) {
  GEMOPS_OFFER(stream, "embedding", weight, indices, std::nullopt, std::nullopt,
               std::nullopt, out);
  return Named("embedding", RunEmbedding(stream, weight, indices, out));
}

absl::StatusOr<Tensor> Embedding(const Stream& stream, const View& weight,
                                 const View& indices) {
  return Allocating(EmbeddingInto, stream, weight, indices);
}

absl::Status IndexSelectInto(const Stream& stream, const View& input,
                             int64_t dim, const View& index,
                             const Output& out) {
  GEMOPS_OFFER(stream, "index_select", input, dim, index, out);
  return Named("index_select", RunIndexSelect(stream, input, dim, index, out));
}

absl::StatusOr<Tensor> IndexSelect(const Stream& stream, const View& input,
                                   int64_t dim, const View& index) {
  return Allocating(IndexSelectInto, stream, input, dim, index);
}

absl::Status GatherInto(const Stream& stream, const View& input, int64_t dim,
                        const View& index, const Output& out) {
  GEMOPS_OFFER(stream, "gather", input, dim, index, std::nullopt, out);
  return Named("gather", RunGather(stream, input, dim, index, out));
}

absl::StatusOr<Tensor> Gather(const Stream& stream, const View& input,
                              int64_t dim, const View& index) {
  return Allocating(GatherInto, stream, input, dim, index);
}

absl::Status IndexInto(const Stream& stream, const View& input,
                       absl::Span<const View> indices, DimSpan dims,
                       const Output& out) {
  GEMOPS_OFFER(stream, "index", input, indices, dims, out);
  return Named("index", RunIndex(stream, input, indices, dims, out));
}

absl::StatusOr<Tensor> Index(const Stream& stream, const View& input,
                             absl::Span<const View> indices, DimSpan dims) {
  return Allocating(IndexInto, stream, input, indices, dims);
}

GEMOPS_ROWS(
    Declare<EmbeddingRow>(
        "embedding(weight, indices, padding_idx, scale_grad_by_freq, sparse)",
        Inferring(index::kFacts)),
    Declare<IndexSelectInto>("index_select(input, dim, index)",
                             Inferring(index::kFacts)),
    Declare<GatherRow>("gather(input, dim, index, sparse_grad)",
                       Inferring(index::kFacts)),
    Declare<IndexRow>("index(input, indices, dims)", Inferring(index::kFacts)))

}  // namespace gemops
