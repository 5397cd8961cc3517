#include "gemops/index/embedding_bag.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/engines/bag/engine.h"
#include "gemops/engines/map/copy.h"
#include "gemops/engines/map/dense_stage.h"
#include "gemops/engines/select/engine.h"
#include "gemops/index/counting.h"
#include "gemops/index/rows.h"
#include "gemops/index/scatter.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/dim_order.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/overlap.h"
#include "gemops/pointwise/comparisons.h"
#include "gemops/pointwise/selection.h"

namespace gemops {
namespace {

using index::BytesOf;
using index::CheckVector;
using index::kIndexDTypes;

constexpr std::string_view kBadIndex =
    "an index is out of range, or the offsets do not ascend within the indices";

absl::StatusOr<BagMode> ModeOf(std::optional<int64_t> mode) {
  if (mode.value_or(0) < 0 || mode > 2) {
    return absl::InvalidArgumentError("mode is none of sum, mean and max");
  }
  return static_cast<BagMode>(mode.value_or(0));
}

// `table` is the weight, or the gradient of the result.
absl::Status CheckEntries(const Stream& stream, std::string_view name,
                          const View& table, const View& indices, BagMode mode,
                          const std::optional<View>& weights) {
  GEMOPS_RETURN_IF_ERROR(CheckView(name, table, stream.device()));
  if (!IsFloating(table.dtype())) return NotImplementedFor(table.dtype());
  if (table.rank() != 2) {
    return absl::InvalidArgumentError(
        absl::StrCat(name, " must have two dims, but its sizes are ",
                     DimsToString(table.sizes())));
  }
  GEMOPS_RETURN_IF_ERROR(CheckVector(stream, "indices", indices, kIndexDTypes));
  if (!weights) return absl::OkStatus();
  GEMOPS_RETURN_IF_ERROR(
      CheckVector(stream, "per_sample_weights", *weights, kFloatDTypes));
  if (mode == BagMode::kSum && weights->numel() == indices.numel() &&
      weights->dtype() == table.dtype()) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      "per_sample_weights is only for a sum, and must have the length of "
      "indices "
      "and the table's dtype");
}

// Work with its table, indices and weights, in memory that `stage` may own.
absl::StatusOr<bag::Work> WorkFor(DenseStage& stage, const View& table,
                                  const View& indices,
                                  const std::optional<View>& weights) {
  const int64_t width = table.sizes()[1];
  GEMOPS_DECLARE_OR_RETURN(
      rows, width <= 1 || table.strides()[1] == 1 ? table : stage.Input(table));
  GEMOPS_DECLARE_OR_RETURN(wide, stage.Input(indices, DType::kInt64));
  bag::Work work = {bag::Pooling::kSum, table.dtype(),       BytesOf(rows),
                    table.sizes()[0],   rows.strides()[0],   width,
                    /*bags=*/0,         indices.numel(),
                    /*ends=*/nullptr,   wide.data<int64_t>()};
  if (weights) {
    GEMOPS_DECLARE_OR_RETURN(factors,
                             stage.Input(*weights, Widened(table.dtype())));
    work.weights = BytesOf(factors);
  }
  return work;
}

// The sizes of what PyTorch's kernels keep for their backward, which a compiled
// graph checks: the bag of each index, the size of each bag, and the row of
// each maximum. They differ by device and by mode.
std::array<Dims, 3> SavedSizes(const Stream& stream, const View& weight,
                               const Bags& bags, int64_t count,
                               bool is_forward_only) {
  const bool is_on_gpu = StreamInternals::has_gpu_strides(stream);
  const bool is_sum = bags.mode == BagMode::kSum;
  const std::optional<View>& factors = bags.per_sample_weights;
  const bool omits_bags = !is_on_gpu && is_sum &&
                          weight.dtype() != DType::kFloat64 &&
                          weight.strides()[1] == 1 && bags.padding_idx < 0 &&
                          (!factors || factors->strides()[0] == 1);
  const int64_t sizes =
      is_on_gpu || (is_sum && is_forward_only) ? bags.offsets.numel() : count;
  return {Dims{omits_bags ? 0 : bags.indices.numel()}, Dims{sizes},
          bags.mode == BagMode::kMax ? Dims{count, weight.sizes()[1]}
                                     : Dims{is_on_gpu ? 0 : sizes}};
}

// Runs `count` bags, and fills the three tensors of SavedSizes().
absl::Status Pool(const Stream& stream, const View& weight, const Bags& bags,
                  int64_t count, absl::Span<const MutableView> outs) {
  const MutableView& bag_of_each = outs[1];
  const bool is_max = bags.mode == BagMode::kMax;
  const Scalar zero = 0;
  // What the engine leaves unwritten.
  if (count == 0) {
    GEMOPS_RETURN_IF_ERROR(LaunchFill(stream, zero.view(), bag_of_each));
  }
  if (outs[2].numel() > count) {
    GEMOPS_RETURN_IF_ERROR(LaunchFill(stream, zero.view(), outs[2]));
  }
  // Outside mode max, PyTorch's CPU kernel gives the sizes twice.
  const auto repeat_sizes = [&] {
    if (is_max || outs[3].numel() == 0) return absl::OkStatus();
    return LaunchCopy(stream, outs[2], outs[3]);
  };
  if (count == 0) return repeat_sizes();

  DenseStage stage(stream);
  GEMOPS_DECLARE_OR_RETURN(
      work, WorkFor(stage, weight, bags.indices, bags.per_sample_weights));
  GEMOPS_DECLARE_OR_RETURN(offsets, stage.Input(bags.offsets, DType::kInt64));
  const int64_t* const starts = offsets.data<int64_t>();
  // A GPU takes these two for granted, as PyTorch's does.
  if (stream.device().is_cpu() &&
      (starts[0] != 0 ||
       (offsets.numel() > count && starts[count] != work.entries))) {
    return absl::OutOfRangeError(
        "the first offset must be 0, and an included last one the number of "
        "indices");
  }
  work.pooling = static_cast<bag::Pooling>(bags.mode);
  work.bags = count;
  work.ends = starts + 1;
  work.skipped_row = bags.padding_idx;

  GEMOPS_DECLARE_OR_RETURN(numbers,
                           stage.ForResult(bag_of_each, DType::kInt64));
  if (numbers->numel() > 0) work.owners = numbers->data<int64_t>();
  GEMOPS_DECLARE_OR_RETURN(own_sizes, outs[2].Slice(0, 0, count));
  GEMOPS_DECLARE_OR_RETURN(result, stage.ForResult(outs[0], work.dtype));
  GEMOPS_DECLARE_OR_RETURN(sizes, stage.ForResult(own_sizes, DType::kInt64));
  const std::optional<MutableView> maxima =
      is_max ? std::optional(outs[3]) : std::nullopt;
  GEMOPS_DECLARE_OR_RETURN(winners, stage.ForResult(maxima, DType::kInt64));
  work.result = BytesOf(*result);
  work.sizes = sizes->data<int64_t>();
  if (is_max) work.winners = winners->data<int64_t>();
  GEMOPS_RETURN_IF_ERROR(index::Explained(bag::Run(stream, work), kBadIndex));
  GEMOPS_RETURN_IF_ERROR(stage.Deliver(numbers, bag_of_each));
  GEMOPS_RETURN_IF_ERROR(stage.Deliver(sizes, own_sizes));
  GEMOPS_RETURN_IF_ERROR(stage.Deliver(winners, maxima));
  GEMOPS_RETURN_IF_ERROR(repeat_sizes());
  return stage.Deliver(result, outs[0]);
}

absl::Status RunForward(const Stream& stream, const View& weight,
                        const Bags& bags, bool has_last_offset,
                        bool is_forward_only,
                        const std::array<const Output*, 4>& outputs) {
  const std::optional<View>& factors = bags.per_sample_weights;
  GEMOPS_RETURN_IF_ERROR(
      CheckEntries(stream, "weight", weight, bags.indices, bags.mode, factors));
  GEMOPS_RETURN_IF_ERROR(
      CheckVector(stream, "offsets", bags.offsets, kIndexDTypes));
  const int64_t count = bags.offsets.numel() - int64_t{has_last_offset};
  if (count < 0) return absl::InvalidArgumentError("there is no last offset");
  if (bags.padding_idx < -1 || bags.padding_idx >= weight.sizes()[0]) {
    return absl::InvalidArgumentError(
        absl::StrCat("padding_idx is ", bags.padding_idx, ", but there are ",
                     weight.sizes()[0], " rows"));
  }
  const DType index_dtype = Promote(bags.indices.dtype(), bags.offsets.dtype());
  const std::array<Dims, 3> saved =
      SavedSizes(stream, weight, bags, count, is_forward_only);
  absl::InlinedVector<MutableView, 4> outs;
  for (const Output* output : outputs) {
    const TensorSpec spec =
        outs.empty() ? RowMajorSpec(weight.dtype(), {count, weight.sizes()[1]})
                     : RowMajorSpec(index_dtype, saved[outs.size() - 1]);
    GEMOPS_DECLARE_OR_RETURN(
        out, index::ResolveApart(stream, *output, spec,
                                 {&weight, &bags.indices, &bags.offsets,
                                  factors ? &*factors : nullptr}));
    for (const View& other : outs) {
      if (Overlaps(out, other)) return OverlapError("an output", "another");
    }
    outs.push_back(out);
  }
  if (StreamInternals::only_checks(stream)) return absl::OkStatus();
  return Pool(stream, weight, bags, count, outs);
}

// Makes a bag of each row of the table, by sorting `indices`.
absl::Status GroupByRow(const Stream& stream, DenseStage& stage,
                        const View& indices, bag::Work& work) {
  GEMOPS_DECLARE_OR_RETURN(keys, stage.Input(indices, DType::kInt64));
  GEMOPS_DECLARE_OR_RETURN(sorted, stage.New(indices.sizes(), DType::kInt64));
  GEMOPS_DECLARE_OR_RETURN(order, stage.New(indices.sizes(), DType::kInt64));
  GEMOPS_DECLARE_OR_RETURN(ends, stage.New({work.bags}, DType::kInt64));
  work.order = order.data<int64_t>();
  work.ends = ends.data<int64_t>();
  GEMOPS_RETURN_IF_ERROR(select::Run(
      stream,
      {{DType::kInt64, BytesOf(keys), BytesOf(sorted), order.data<int64_t>()},
       select::Ranking::Of(DType::kInt64, /*descending=*/false),
       1,
       work.entries,
       work.entries}));
  return index::Explained(
      count::Run(stream, count::Expansion{sorted.data<int64_t>(), work.entries,
                                          0, work.bags - 1, DType::kInt64,
                                          BytesOf(ends), work.bags}),
      kBadIndex);
}

struct Saved {
  const View& indices;
  const View& bag_of_each;
  const View& bag_sizes;
  const View& winners;
  const std::optional<View>& per_sample_weights;
};

// Adds each element of `grad` to the row that its maximum came from. An empty
// bag has no such row, whatever `winners` holds, so it adds zeros to row 0.
absl::Status AddToWinners(const Stream& stream, const View& grad,
                          const Saved& saved, const MutableView& out) {
  const View& sizes = saved.bag_sizes;
  const View column(sizes.data(), sizes.dtype(), {grad.sizes()[0], 1},
                    {sizes.strides()[0], 0}, sizes.device());
  DenseStage stage(stream);
  GEMOPS_DECLARE_OR_RETURN(winners, stage.Input(saved.winners, DType::kInt64));
  GEMOPS_DECLARE_OR_RETURN(is_empty, Le(stream, column, 0));
  GEMOPS_DECLARE_OR_RETURN(rows, MaskedFill(stream, winners, is_empty, 0));
  GEMOPS_DECLARE_OR_RETURN(terms, MaskedFill(stream, grad, is_empty, 0));
  GEMOPS_RETURN_IF_ERROR(LaunchFill(stream, Scalar(0).view(), out));
  return ScatterAddInto(stream, out, 0, rows, terms, Ordering::kArithmetic,
                        out);
}

absl::Status RunBackward(const Stream& stream, const View& grad,
                         const Saved& saved, int64_t rows,
                         bool scales_by_frequency,
                         std::optional<int64_t> mode_number,
                         int64_t padding_idx, const Output& output) {
  GEMOPS_DECLARE_OR_RETURN(mode, ModeOf(mode_number));
  const std::optional<View>& factors = saved.per_sample_weights;
  GEMOPS_RETURN_IF_ERROR(
      CheckEntries(stream, "grad", grad, saved.indices, mode, factors));
  if (mode == BagMode::kMax) {
    GEMOPS_RETURN_IF_ERROR(
        CheckView("maximum_indices", saved.winners, stream.device()));
    if (!kIndexDTypes.Has(saved.winners.dtype()) ||
        saved.winners.sizes() != grad.sizes()) {
      return absl::InvalidArgumentError(
          "maximum_indices must be int32 or int64, with the sizes of grad");
    }
  }
  GEMOPS_RETURN_IF_ERROR(
      CheckVector(stream, "offset2bag", saved.bag_of_each, kIndexDTypes));
  GEMOPS_RETURN_IF_ERROR(
      CheckVector(stream, "bag_size", saved.bag_sizes, kIndexDTypes));
  if (rows < 0 || saved.bag_of_each.numel() != saved.indices.numel() ||
      saved.bag_sizes.numel() < grad.sizes()[0]) {
    return absl::InvalidArgumentError(
        "num_weights is negative, or offset2bag or bag_size has the wrong "
        "length");
  }
  GEMOPS_DECLARE_OR_RETURN(
      out,
      index::ResolveApart(
          stream, output, RowMajorSpec(grad.dtype(), {rows, grad.sizes()[1]}),
          {&grad, &saved.indices, &saved.bag_of_each, &saved.bag_sizes,
           mode == BagMode::kMax ? &saved.winners : nullptr,
           factors ? &*factors : nullptr}));
  if (out.numel() == 0 || StreamInternals::only_checks(stream)) {
    return absl::OkStatus();
  }
  if (saved.indices.numel() == 0 || grad.numel() == 0) {
    return LaunchFill(stream, Scalar(0).view(), out);
  }
  if (mode == BagMode::kMax) return AddToWinners(stream, grad, saved, out);

  DenseStage stage(stream);
  GEMOPS_DECLARE_OR_RETURN(work,
                           WorkFor(stage, grad, saved.bag_of_each, factors));
  work.pooling = scales_by_frequency ? bag::Pooling::kMean : bag::Pooling::kSum;
  work.bags = rows;
  work.skipped_bag = padding_idx;
  if (mode == BagMode::kMean) {
    GEMOPS_DECLARE_OR_RETURN(sizes,
                             stage.Input(saved.bag_sizes, DType::kInt64));
    work.divisors = sizes.data<int64_t>();
  }
  GEMOPS_RETURN_IF_ERROR(GroupByRow(stream, stage, saved.indices, work));
  GEMOPS_DECLARE_OR_RETURN(result, stage.ForResult(out, out.dtype()));
  work.result = BytesOf(*result);
  GEMOPS_RETURN_IF_ERROR(index::Explained(bag::Run(stream, work), kBadIndex));
  return stage.Deliver(result, out);
}

// The rows, which have the parameters of PyTorch's kernels.

template <bool kIsForwardOnly>
absl::Status ForwardRow(const Stream& stream, const View& weight,
                        const View& indices, const View& offsets,
                        bool scale_grad_by_freq, std::optional<int64_t> mode,
                        bool sparse,
                        const std::optional<View>& per_sample_weights,
                        bool include_last_offset,
                        std::optional<int64_t> padding_idx, const Output& out,
                        const Output& offset2bag, const Output& bag_size,
                        const Output& max_indices) {
  const std::string_view name =
      kIsForwardOnly ? "_embedding_bag_forward_only" : "_embedding_bag";
  GEMOPS_OFFER(stream, name, weight, indices, offsets, scale_grad_by_freq, mode,
               sparse, per_sample_weights, include_last_offset, padding_idx,
               out, offset2bag, bag_size, max_indices);
  GEMOPS_DECLARE_OR_RETURN(own_mode, Named(name, ModeOf(mode)));
  return Named(name, RunForward(stream, weight,
                                {indices, offsets, own_mode, per_sample_weights,
                                 padding_idx.value_or(-1)},
                                include_last_offset, kIsForwardOnly,
                                {&out, &offset2bag, &bag_size, &max_indices}));
}

absl::Status BackwardRow(const Stream& stream, const View& grad,
                         const View& indices, const View& offset2bag,
                         const View& bag_size, const View& maximum_indices,
                         int64_t num_weights, bool scale_grad_by_freq,
                         int64_t mode,
                         const std::optional<View>& per_sample_weights,
                         std::optional<int64_t> padding_idx,
                         const Output& out) {
  return Named("_embedding_bag_dense_backward",
               RunBackward(stream, grad,
                           {indices, offset2bag, bag_size, maximum_indices,
                            per_sample_weights},
                           num_weights, scale_grad_by_freq, mode,
                           padding_idx.value_or(-1), out));
}

}  // namespace

absl::Status EmbeddingBagInto(const Stream& stream, const View& weight,
                              const Bags& bags, const Output& out) {
  absl::InlinedVector<Tensor, 3> unwanted;
  const auto discard =
      [&](const TensorSpec& spec) -> absl::StatusOr<MutableView> {
    GEMOPS_DECLARE_OR_RETURN(tensor, Tensor::Empty(stream, spec));
    return MutableView(unwanted.emplace_back(std::move(tensor)));
  };
  return ForwardRow<true>(stream, weight, bags.indices, bags.offsets, false,
                          static_cast<int64_t>(bags.mode), false,
                          bags.per_sample_weights, false, bags.padding_idx, out,
                          discard, discard, discard);
}

absl::StatusOr<Tensor> EmbeddingBag(const Stream& stream, const View& weight,
                                    const Bags& bags) {
  return Allocating(EmbeddingBagInto, stream, weight, bags);
}

#define GEMOPS_BAG_ARGUMENTS                                      \
  "(weight, indices, offsets, scale_grad_by_freq, mode, sparse, " \
  "per_sample_weights, include_last_offset, padding_idx)"

constexpr OpFacts kOfTables = {Family::kIndex, kFloatDTypes};

GEMOPS_ROWS(
    Declare<ForwardRow<false>>("_embedding_bag" GEMOPS_BAG_ARGUMENTS,
                               kOfTables),
    Declare<ForwardRow<true>>(
        "_embedding_bag_forward_only" GEMOPS_BAG_ARGUMENTS, kOfTables),
    Declare<BackwardRow>(
        "_embedding_bag_dense_backward(grad, indices, offset2bag, bag_size, "
        "maximum_indices, num_weights, scale_grad_by_freq, mode, "
        "per_sample_weights, padding_idx)",
        kOfTables))

}  // namespace gemops
