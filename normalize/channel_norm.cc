#include "gemops/normalize/channel_norm.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>

#include "absl/strings/str_cat.h"
#include "gemops/engines/row/job.h"
#include "gemops/normalize/offers.h"
#include "gemops/normalize/results.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/dim_order.h"
#include "gemops/ops/layout.h"

namespace gemops {
namespace lanes {
namespace {
#include "gemops/normalize/channel_norm-inl.h"
}  // namespace
}  // namespace lanes

GEMOPS_ROW_OP_GROUP(ChannelNormPrograms);

namespace {

using row::Array;
using row::Fit;

// A group of up to this many elements stays on chip, or in the L2 cache.
constexpr int64_t kLongestGroupRow = 128 << 10;

// One call, forward or backward. Without `groups` it is a batch norm.
class Call {
 public:
  Call(const Stream& stream, const View& input, std::optional<int64_t> groups)
      : job_(stream), input_(input), groups_(groups) {}

  // `frozen` holds the mean and the variance, if those are given.
  absl::Status Forward(const Affine& affine, const RunningStatistics& running,
                       const View* const (&frozen)[2], double epsilon,
                       const NormalizedOutputs& out) {
    const bool is_frozen = frozen[0] != nullptr;
    GEMOPS_RETURN_IF_ERROR(Accept(affine.weight, is_frozen));
    const View* const mean = running.mean ? &*running.mean : frozen[0];
    const View* const variance =
        running.variance ? &*running.variance : frozen[1];
    GEMOPS_RETURN_IF_ERROR(
        AcceptEach("bias", affine.bias ? &*affine.bias : nullptr, {channels_}));
    GEMOPS_RETURN_IF_ERROR(AcceptRunning(mean, variance));

    const Array values = WriteLikeInput("values", out.values);
    lanes::Settle settle = {};
    settle.mean = job_.Write("mean", out.mean, statistics_, Fit::kAnyFloat);
    settle.rstd = job_.Write("rstd", out.rstd, statistics_, Fit::kAnyFloat);
    Follow(running, settle);
    if (is_frozen) {
      settle.running_mean = job_.Read(*mean);
      settle.running_variance = job_.Read(*variance);
    }
    row::Rows rows = job_.ReadRows(arrangement_, input_.dtype(), input_);
    settle.weight = job_.Read(affine.weight);
    settle.bias = job_.Read(affine.bias);
    if (FitsGroupInRow(rows)) {
      job_.Run(lanes::NormalizeGroup{epsilon, settle.mean, settle.rstd},
               GroupRows(rows, values, settle.weight, settle.bias));
      return job_.Finish();
    }

    settle.epsilon = epsilon;
    Settle(rows, is_frozen, settle);
    rows.output = values;
    job_.Run(settle.factors, rows);
    return job_.Finish();
  }

  absl::Status Statistics(const RunningStatistics& running, const Output& mean,
                          const Output& variance) {
    GEMOPS_RETURN_IF_ERROR(Accept({}, /*is_frozen=*/false));
    GEMOPS_RETURN_IF_ERROR(
        AcceptRunning(running.mean ? &*running.mean : nullptr,
                      running.variance ? &*running.variance : nullptr));
    lanes::Settle settle = {};
    settle.mean = job_.Write("mean", mean, statistics_, Fit::kAnyFloat);
    settle.variance =
        job_.Write("variance", variance, statistics_, Fit::kAnyFloat);
    Follow(running, settle);
    row::Rows rows = job_.ReadRows(arrangement_, input_.dtype(), input_);
    Settle(rows, /*is_frozen=*/false, settle);
    return job_.Finish();
  }

  // With an epsilon, the statistics are frozen and `deviation` is the variance.
  absl::Status Backward(const View& grad, const View& mean,
                        const View& deviation,
                        const std::optional<View>& weight,
                        std::optional<double> epsilon,
                        const GradientOutputs& out) {
    const bool is_frozen = epsilon.has_value();
    GEMOPS_RETURN_IF_ERROR(Accept(weight, is_frozen));
    const DType dtype = input_.dtype();
    GEMOPS_RETURN_IF_ERROR(job_.Accept("grad", grad, input_.sizes(), {dtype}));
    GEMOPS_RETURN_IF_ERROR(AcceptEach("mean", &mean, statistics_.sizes));
    GEMOPS_RETURN_IF_ERROR(AcceptEach(is_frozen ? "variance" : "rstd",
                                      &deviation, statistics_.sizes));

    const Array gradient = WriteLikeInput("input's gradient", out.input);
    const TensorSpec along =
        RowMajorSpec(weight ? weight->dtype() : dtype, {channels_});
    lanes::SettleGradient settle = {};
    settle.weight_gradient =
        job_.Write("weight's gradient", out.weight, along, Fit::kAnyFloat);
    settle.bias_gradient =
        job_.Write("bias's gradient", out.bias, along, Fit::kAnyFloat);
    const bool by_channel = out.weight || out.bias;
    row::Rows rows = job_.ReadRows(arrangement_, dtype, input_, &grad);
    rows.writes_partials = true;
    settle.pieces.grouping = GroupingOf(rows);
    settle.mean = job_.Read(mean);
    if (by_channel || !is_frozen) {
      settle.pieces.partials = SummarizeGradient(rows, settle.mean);
    }
    settle.by_channel = {rows.Count() / channels_, channels_};
    settle.statistics = out.input ? settle.pieces.grouping.statistics : 0;
    settle.is_frozen = is_frozen;
    settle.epsilon = epsilon.value_or(0);
    settle.weight = job_.Read(weight);
    settle.deviation = job_.Read(deviation);
    lanes::ApplyGradient& factors = settle.factors;
    if (is_frozen) {
      AllocateFactors(rows, {&factors.slope});
    } else {
      AllocateFactors(rows, {&factors.slope, &factors.middle, &factors.rstd,
                             &factors.tilt, &factors.intercept});
    }
    // The sizes of a call that has failed may be too large to add up.
    if (!job_.ok()) return job_.Finish();
    const int64_t steps =
        std::max(settle.pieces.OfEach(),
                 settle.by_channel.layers * settle.pieces.partials.pieces);
    job_.Run(settle,
             row::TaskGroups{settle.statistics + (by_channel ? channels_ : 0),
                             steps});
    rows.output = gradient;
    if (out.input) job_.Run(factors, rows);
    return job_.Finish();
  }

 private:
  absl::Status Accept(const std::optional<View>& weight, bool is_frozen) {
    GEMOPS_RETURN_IF_ERROR(job_.AcceptFloats("input", input_));
    const DimSpan sizes = input_.sizes();
    // A group norm of no samples has no statistics to miss.
    const bool is_missing =
        sizes.size() < 2 || sizes[1] == 0 ||
        (!is_frozen && input_.numel() == 0 && (!groups_ || sizes[0] > 0));
    if (is_missing) {
      return absl::InvalidArgumentError(
          absl::StrCat("input has sizes ", DimsToString(sizes),
                       ", not [N, C, ...] with elements"));
    }
    channels_ = sizes[1];
    if (groups_ && (*groups_ <= 0 || channels_ % *groups_ != 0)) {
      return absl::InvalidArgumentError(absl::StrCat(
          channels_, " channels do not make ", *groups_, " equal groups"));
    }
    const DType wide = Widened(input_.dtype());
    statistics_ = groups_ ? RowMajorSpec(wide, {sizes[0], *groups_})
                          : RowMajorSpec(wide, {channels_});
    Arrange();
    return AcceptEach("weight", weight ? &*weight : nullptr, {channels_});
  }

  absl::Status AcceptEach(std::string_view name, const View* view,
                          DimSpan sizes) {
    if (view == nullptr) return absl::OkStatus();
    return job_.Accept(name, *view, sizes,
                       {input_.dtype(), Widened(input_.dtype())});
  }

  absl::Status AcceptRunning(const View* mean, const View* variance) {
    GEMOPS_RETURN_IF_ERROR(AcceptEach("running mean", mean, {channels_}));
    return AcceptEach("running variance", variance, {channels_});
  }

  void Follow(const RunningStatistics& running, lanes::Settle& settle) {
    settle.momentum = running.momentum;
    if (running.mean) {
      settle.running_mean = job_.Update("running mean", *running.mean);
    }
    if (running.variance) {
      settle.running_variance =
          job_.Update("running variance", *running.variance);
    }
  }

  // Finds the statistics, and each row's factors.
  void Settle(row::Rows& rows, bool is_frozen, lanes::Settle& settle) {
    rows.writes_partials = true;
    if (!is_frozen) settle.pieces.partials = job_.Run(lanes::Summarize(), rows);
    settle.pieces.grouping = GroupingOf(rows);
    settle.channels = channels_;
    settle.is_batch = !groups_;
    AllocateFactors(rows, {&settle.factors.middle, &settle.factors.slope,
                           &settle.factors.intercept});
    job_.Run(settle, row::TaskGroups{settle.pieces.grouping.statistics,
                                     settle.pieces.OfEach()});
  }

  // Having each row's mean saves a pass over the input. If rows share means,
  // a CPU copies them out. On a GPU that copy would be one more launch, and the
  // pass costs less.
  row::Partials SummarizeGradient(const row::Rows& rows, Array mean) {
    lanes::SummarizeGradient summarize = {};
    const auto [layers, statistics, each] = GroupingOf(rows);
    // A GPU thread loads the means of four columns as one vector.
    const bool is_aligned =
        reinterpret_cast<intptr_t>(mean.data) % (4 * SizeOf(mean.dtype)) == 0;
    if (layers == 1 && each == 1 && mean.dtype == Widened(rows.dtype) &&
        is_aligned) {
      summarize.mean = mean;
    } else if (job_.on_cpu() && input_.numel() > 0) {
      const View by_row(mean.data, mean.dtype, {layers, statistics, each},
                        {0, 1, 0}, Device::Cpu());
      summarize.mean = job_.Read(by_row, Widened(rows.dtype));
    }
    return job_.Run(summarize, rows);
  }

  // Channels are columns if they lie innermost, and else rows. Where each has
  // one element in a sample, a batch's are columns and a group's make a row.
  void Arrange() {
    const int rank = input_.rank();
    Dims order = {1};
    for (int dim = rank - 1; dim > 1; --dim) order.push_back(dim);
    order.push_back(0);
    const bool are_points = std::ranges::all_of(
        input_.sizes().subspan(2), [](int64_t size) { return size == 1; });
    if (are_points
            ? !groups_
            : IsDenseIn(input_, order) ||
                  (!input_.is_row_major() && SuggestsChannelsLast(input_))) {
      arrangement_ = {std::move(order), 1, groups_ ? rank - 2 : rank - 1};
    } else {
      arrangement_ = row::Arrangement::RowMajor(rank, 2, rank - 2);
    }
  }

  Array WriteLikeInput(std::string_view name,
                       const std::optional<Output>& out) {
    return job_.Write(name, out, SpecSuggestedBy(input_, input_.sizes()),
                      Fit::kInPlace, arrangement_.order);
  }

  row::Grouping GroupingOf(const row::Rows& rows) const {
    if (!groups_) return {rows.Count() / channels_, channels_};
    return {1, input_.sizes()[0] * *groups_, channels_ / *groups_};
  }

  bool FitsGroupInRow(const row::Rows& rows) const {
    return groups_ && rows.inner == 1 &&
           channels_ / *groups_ * rows.length <= kLongestGroupRow &&
           rows.outer <= std::numeric_limits<int32_t>::max();
  }

  row::Rows GroupRows(row::Rows rows, Array output, Array weight, Array bias) {
    if (rows.inputs[0].data && rows.inputs[0].outer_stride != rows.length) {
      rows.inputs[0].data = job_.Read(input_).data;
    }
    const int64_t each = channels_ / *groups_;
    rows.channel_length = rows.length;
    rows.groups = *groups_;
    rows.outer /= each;
    rows.inputs[0].outer_stride = rows.length *= each;
    rows.output = output;
    rows.weight = weight;
    rows.bias = bias;
    return rows;
  }

  // A number for each row, in each array.
  void AllocateFactors(const row::Rows& rows,
                       std::initializer_list<Array*> arrays) {
    int64_t count = 0;
    if (__builtin_mul_overflow(std::ssize(arrays), rows.Count(), &count)) {
      count = std::numeric_limits<int64_t>::max();  // Which is refused too.
    }
    Array next = job_.Allocate(Widened(rows.dtype), count);
    for (Array* array : arrays) {
      *array = next;
      if (next.data != nullptr) next.data += rows.Count() * SizeOf(next.dtype);
    }
  }

  Job job_;
  const View& input_;
  const std::optional<int64_t> groups_;
  int64_t channels_ = 0;
  TensorSpec statistics_;
  row::Arrangement arrangement_;
};

// The product of the sizes of dims [first, last), for the rows' N, C and HxW.
// The input is not yet checked, so it may lack those dims or overflow.
int64_t Extent(const View& input, int first, int last) {
  uint64_t product = 1;
  for (int dim = first; dim < std::min(last, input.rank()); ++dim) {
    product *= input.sizes()[dim];
  }
  return static_cast<int64_t>(product);
}

// The rows take both running statistics or neither.
bool HasBothOrNeither(const RunningStatistics& running) {
  return running.mean.has_value() == running.variance.has_value();
}

}  // namespace

// NOLINTNEXTLINE(misc-use-anonymous-namespace): OfferAs() would not find it.
static RunningStatistics InPass(Pass& pass, const RunningStatistics& running) {
  return {InPass(pass, running.mean), InPass(pass, running.variance),
          running.momentum};
}

absl::Status GroupNormInto(const Stream& stream, const View& input,
                           int64_t groups, const Affine& affine, double epsilon,
                           const NormalizedOutputs& out) {
  GEMOPS_OFFER_AS(
      stream,
      GEMOPS_ROW_CALL("native_group_norm", input, affine.weight, affine.bias,
                      Extent(input, 0, 1), Extent(input, 1, 2),
                      Extent(input, 2, input.rank()), groups, epsilon,
                      out.values, out.mean, out.rstd),
      GroupNormInto, input, groups, affine, epsilon, out);
  return Named(
      "group_norm",
      Call(stream, input, groups).Forward(affine, {}, {}, epsilon, out));
}

absl::StatusOr<Normalized> GroupNorm(const Stream& stream, const View& input,
                                     int64_t groups, const Affine& affine,
                                     double epsilon) {
  return normalize::AllocatingThree<Normalized>(GroupNormInto, stream, input,
                                                groups, affine, epsilon);
}

absl::Status GroupNormBackwardInto(const Stream& stream, const View& grad,
                                   const View& input, int64_t groups,
                                   const View& mean, const View& rstd,
                                   const std::optional<View>& weight,
                                   const GradientOutputs& out) {
  GEMOPS_OFFER_AS(
      stream,
      GEMOPS_ROW_CALL("native_group_norm_backward", grad, input, mean, rstd,
                      weight, Extent(input, 0, 1), Extent(input, 1, 2),
                      Extent(input, 2, input.rank()), groups, MaskOf(out),
                      out.input, out.weight, out.bias),
      GroupNormBackwardInto, grad, input, groups, mean, rstd, weight, out);
  return Named(
      "group_norm_backward",
      Call(stream, input, groups).Backward(grad, mean, rstd, weight, {}, out));
}

absl::StatusOr<Gradients> GroupNormBackward(const Stream& stream,
                                            const View& grad, const View& input,
                                            int64_t groups, const View& mean,
                                            const View& rstd,
                                            const std::optional<View>& weight) {
  return normalize::AllocatingThree<Gradients>(
      GroupNormBackwardInto, stream, grad, input, groups, mean, rstd, weight);
}

absl::Status BatchNormInto(const Stream& stream, const View& input,
                           const Affine& affine,
                           const RunningStatistics& running, double epsilon,
                           const NormalizedOutputs& out) {
  GEMOPS_OFFER_AS(
      stream,
      GEMOPS_ROW_CALL("native_batch_norm", input, affine.weight, affine.bias,
                      running.mean, running.variance, /*training=*/true,
                      running.momentum, epsilon, out.values, out.mean, out.rstd)
          .If(HasBothOrNeither(running)),
      BatchNormInto, input, affine, running, epsilon, out);
  return Named(
      "batch_norm",
      Call(stream, input, {}).Forward(affine, running, {}, epsilon, out));
}

absl::StatusOr<Normalized> BatchNorm(const Stream& stream, const View& input,
                                     const Affine& affine,
                                     const RunningStatistics& running,
                                     double epsilon) {
  return normalize::AllocatingThree<Normalized>(BatchNormInto, stream, input,
                                                affine, running, epsilon);
}

absl::Status BatchStatisticsInto(const Stream& stream, const View& input,
                                 const RunningStatistics& running,
                                 const Output& mean, const Output& variance) {
  GEMOPS_OFFER_AS(
      stream,
      GEMOPS_ROW_CALL("batch_norm_update_stats", input, running.mean,
                      running.variance, running.momentum, mean, variance)
          .If(HasBothOrNeither(running)),
      BatchStatisticsInto, input, running, mean, variance);
  return Named("batch_statistics",
               Call(stream, input, {}).Statistics(running, mean, variance));
}

absl::StatusOr<std::pair<Tensor, Tensor>> BatchStatistics(
    const Stream& stream, const View& input, const RunningStatistics& running) {
  return internal::IntoNewPair(
      stream, [&](const Output& mean, const Output& variance) {
        return BatchStatisticsInto(stream, input, running, mean, variance);
      });
}

absl::Status BatchNormBackwardInto(const Stream& stream, const View& grad,
                                   const View& input, const View& mean,
                                   const View& rstd,
                                   const std::optional<View>& weight,
                                   const GradientOutputs& out) {
  GEMOPS_OFFER_AS(stream,
                  GEMOPS_ROW_CALL("native_batch_norm_backward", grad, input,
                                  weight, std::nullopt, std::nullopt, mean,
                                  rstd, /*train=*/true, kDefaultEpsilon,
                                  MaskOf(out), out.input, out.weight, out.bias),
                  BatchNormBackwardInto, grad, input, mean, rstd, weight, out);
  return Named(
      "batch_norm_backward",
      Call(stream, input, {}).Backward(grad, mean, rstd, weight, {}, out));
}

absl::StatusOr<Gradients> BatchNormBackward(const Stream& stream,
                                            const View& grad, const View& input,
                                            const View& mean, const View& rstd,
                                            const std::optional<View>& weight) {
  return normalize::AllocatingThree<Gradients>(BatchNormBackwardInto, stream,
                                               grad, input, mean, rstd, weight);
}

absl::Status FrozenBatchNormInto(const Stream& stream, const View& input,
                                 const View& mean, const View& variance,
                                 const Affine& affine, double epsilon,
                                 const NormalizedOutputs& out) {
  GEMOPS_OFFER_AS(
      stream,
      GEMOPS_ROW_CALL("native_batch_norm", input, affine.weight, affine.bias,
                      mean, variance, /*training=*/false, /*momentum=*/0.0,
                      epsilon, out.values, out.mean, out.rstd),
      FrozenBatchNormInto, input, mean, variance, affine, epsilon, out);
  return Named("batch_norm",
               Call(stream, input, {})
                   .Forward(affine, {}, {&mean, &variance}, epsilon, out));
}

absl::StatusOr<Normalized> FrozenBatchNorm(const Stream& stream,
                                           const View& input, const View& mean,
                                           const View& variance,
                                           const Affine& affine,
                                           double epsilon) {
  return normalize::AllocatingThree<Normalized>(
      FrozenBatchNormInto, stream, input, mean, variance, affine, epsilon);
}

absl::Status FrozenBatchNormBackwardInto(const Stream& stream, const View& grad,
                                         const View& input, const View& mean,
                                         const View& variance,
                                         const std::optional<View>& weight,
                                         double epsilon,
                                         const GradientOutputs& out) {
  GEMOPS_OFFER_AS(
      stream,
      GEMOPS_ROW_CALL("native_batch_norm_backward", grad, input, weight, mean,
                      variance, std::nullopt, std::nullopt, /*train=*/false,
                      epsilon, MaskOf(out), out.input, out.weight, out.bias),
      FrozenBatchNormBackwardInto, grad, input, mean, variance, weight, epsilon,
      out);
  return Named("batch_norm_backward",
               Call(stream, input, {})
                   .Backward(grad, mean, variance, weight, epsilon, out));
}

absl::StatusOr<Gradients> FrozenBatchNormBackward(
    const Stream& stream, const View& grad, const View& input, const View& mean,
    const View& variance, const std::optional<View>& weight, double epsilon) {
  return normalize::AllocatingThree<Gradients>(FrozenBatchNormBackwardInto,
                                               stream, grad, input, mean,
                                               variance, weight, epsilon);
}

}  // namespace gemops
