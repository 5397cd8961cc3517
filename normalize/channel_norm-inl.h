// Group norm and batch norm. A row has one channel's elements, and a statistic
// covers several rows. A first pass writes each row's partial moments, task
// groups turn those into a few factors for each row, and a second pass applies
// the factors.

#include "gemops/normalize/row_norm-inl.h"

// A group of channels that forms one row of modest length needs only one pass.
using NormalizeGroup = NormalizeRow<true, row::Weights::kByChannel>;

template <class TaskGroup>
GEMOPS_ROW_INLINE double LoadOr(TaskGroup& group, Array array, int64_t i,
                                double absent) {
  return array.data != nullptr ? group.Load(array, i) : absent;
}

struct Summarize {
  static constexpr row::RowRules kRules = {.passes = 2, .in_pieces = true};

  template <class Row>
  GEMOPS_ROW_INLINE void Run(Row& row) const {
    WritePartialMoments(row, MomentsOf<Tiny::kIgnored>(row));
  }
};

struct Apply {
  static constexpr row::RowRules kRules = {.stores = true, .in_pieces = true};

  template <class Row, class V = typename Row::V>
  GEMOPS_ROW_INLINE void Run(Row& row) const {
    const Standardizer<V> standard(row.Read(middle), row.Read(slope));
    const V level = row.Read(intercept);
    row.Store([&](Element<V> e)
                  GEMOPS_LAMBDA { return standard.Plus(e.x, level); });
  }

  Array middle;
  Array slope;
  Array intercept;
};

// One task group computes each statistic. If there are no partials, it uses the
// running statistics.
struct Settle {
  template <class TaskGroup>
  GEMOPS_ROW_INLINE void Run(TaskGroup& group, int64_t statistic) const {
    const int64_t channel = pieces.grouping.Row(statistic, 0) % channels;
    group.Prefetch(weight, channel);
    group.Prefetch(bias, channel);
    group.Prefetch(running_mean, statistic);
    group.Prefetch(running_variance, statistic);
    double center = 0;
    double rest = 0;  // The part of the mean that a float64 cannot hold.
    double inverse = 0;
    if (pieces.partials.array.data == nullptr) {
      center = group.Load(running_mean, statistic);
      inverse = 1 / Sqrt(group.Load(running_variance, statistic) + epsilon);
    } else {
      const Moments<double> m =
          MergeMoments<Tiny::kIgnored>(group, pieces, statistic);
      const double count = pieces.ElementsOfEach();
      center = m.Mean();
      rest = (m.pivot - (m.pivot + m.offset) + m.offset) / m.scale;
      if (!is_batch || m.spread != 0 || epsilon != 0) {
        inverse = m.InverseDeviations(count, epsilon).second;
      }
      Follow(group, running_mean, statistic, center);
      Follow(group, running_variance, statistic,
             m.spread / (count - 1) / m.scale / m.scale);
      group.StoreOnce(variance, statistic,
                      m.spread / count / m.scale / m.scale);
    }
    group.StoreOnce(mean, statistic, center);
    group.StoreOnce(rstd, statistic, inverse);

    const double middle = factors.middle.dtype == DType::kFloat32
                              ? static_cast<float>(center)
                              : center;
    rest += center - middle;
    group.ForEach(pieces.grouping.RowsOfEach(), [&](int64_t i) GEMOPS_LAMBDA {
      const int64_t row = pieces.grouping.Row(statistic, i);
      const double slope = inverse * LoadOr(group, weight, row % channels, 1);
      const double level = LoadOr(group, bias, row % channels, 0);
      group.Store(factors.middle, row, middle);
      group.Store(factors.slope, row, slope);
      group.Store(factors.intercept, row,
                  rest == 0 ? level : level - rest * slope);
    });
  }

  template <class TaskGroup>
  GEMOPS_ROW_INLINE void Follow(TaskGroup& group, Array running, int64_t i,
                                double value) const {
    if (running.data == nullptr) return;
    group.StoreOnce(running, i,
                    momentum * value + (1 - momentum) * group.Load(running, i));
  }

  Pieces pieces;
  int64_t channels;
  bool is_batch;
  double epsilon;
  double momentum;
  Array weight;
  Array bias;
  Array running_mean;
  Array running_variance;
  Array mean;
  Array rstd;
  Array variance;
  Apply factors;
};

// From here on, y is the gradient.

// The gradients need the sums of y and of y * (x - mean). For each piece of a
// row, this writes a pivot, the sum of y, the sum of y * (x - pivot), and the
// scale of x and the pivot, which is 1 unless that sum overflowed.
// SettleGradient then adds (pivot - mean) times the sum of y.
struct SummarizeGradient {
  static constexpr row::RowRules kRules = {.inputs = 2, .in_pieces = true};

  template <class Row, class V = typename Row::V>
  GEMOPS_ROW_INLINE void Run(Row& row) const {
    const auto measure = [&](V scale) GEMOPS_LAMBDA -> Moments<V> {
      const V pivot = mean.data != nullptr ? Mul(row.Read(mean), scale)
                                           : WeightedMean(row, scale);
      const Pair<V> sums = row.template Reduce<Total>(
          [&](Element<V> e) GEMOPS_LAMBDA -> Pair<V> {
            return {e.y, Mul(e.y, MulAdd(e.x, scale, Neg(pivot)))};
          });
      return {pivot, sums.first, sums.second, scale};
    };
    WritePartialMoments(row, Rescaling<Tiny::kIgnored, V>(row, measure));
  }

  // The mean of x * scale, with weights |y|; 0 if there is no such number.
  //
  // About this pivot, the magnitudes of the terms add up to at most twice what
  // they do about the true mean, wherever that is, so little more is lost to
  // rounding. The plain mean of x has no such bound: one huge x whose y is 0,
  // as under a mask, would draw it away from all the elements that count.
  template <class Row, class V>
  static GEMOPS_ROW_INLINE V WeightedMean(Row& row, V scale) {
    const V share = Div(scale, row.count());  // Keeps the sum in range.
    const Pair<V> sums =
        row.template Reduce<Total>([&](Element<V> e) GEMOPS_LAMBDA -> Pair<V> {
          return {Mul(Abs(e.y), Mul(e.x, share)), Abs(e.y)};
        });
    const V pivot = Mul(Div(sums.first, sums.second), row.count());
    return IfThenElse(IsBounded(pivot), pivot, Splat<V>(0));
  }

  // Each row's true mean, which is the best pivot. If this is null, a first
  // pass over the piece finds another.
  Array mean;
};

struct ApplyGradient {
  static constexpr row::RowRules kRules = {
      .inputs = 2, .stores = true, .in_pieces = true};

  template <class Row, class V = typename Row::V>
  GEMOPS_ROW_INLINE void Run(Row& row) const {
    const V own_slope = row.Read(slope);
    if (tilt.data == nullptr) {
      return row.Store([&](Element<V> e)
                           GEMOPS_LAMBDA { return Mul(e.y, own_slope); });
    }
    const Standardizer<V> standard(row.Read(middle), row.Read(rstd));
    const V own_tilt = row.Read(tilt);
    const V level = row.Read(intercept);
    row.Store([&](Element<V> e) GEMOPS_LAMBDA {
      return MulAdd(standard(e.x), own_tilt, MulAdd(e.y, own_slope, level));
    });
  }

  Array slope;
  // These are null if the statistics do not depend on the input.
  Array middle = {};
  Array rstd = {};
  Array tilt = {};
  Array intercept = {};
};

// The first `statistics` task groups each take a statistic, and the others each
// take a channel.
struct SettleGradient {
  template <class TaskGroup>
  GEMOPS_ROW_INLINE void Run(TaskGroup& group, int64_t part) const {
    const bool is_channel = part >= statistics;
    const int64_t index = is_channel ? part - statistics : part;
    const Pieces own = {pieces.partials,
                        is_channel ? by_channel : pieces.grouping};
    const int64_t channels = by_channel.statistics;
    const int64_t count = own.partials.array.data != nullptr ? own.OfEach() : 0;
    const Pair<double> sums = group.template Reduce<Total>(
        count, [&](int64_t i) GEMOPS_LAMBDA -> Pair<double> {
          const Pieces::Piece piece = own.At(index, i);
          const auto [pivot, total, product, scale] = piece.values;
          const int64_t statistic = pieces.grouping.StatisticOf(piece.row);
          const double factor =
              is_channel ? 1 : LoadOr(group, weight, piece.row % channels, 1);
          const double pivot_deviation =
              pivot - group.Load(mean, statistic) * scale;
          double standard =
              (product + pivot_deviation * total) * Inverse(group, statistic);
          if (scale != 1) standard /= scale;
          return {factor * standard, factor * total};
        });
    if (is_channel) {
      group.StoreOnce(weight_gradient, index, sums.first);
      group.StoreOnce(bias_gradient, index, sums.second);
      return;
    }

    const double inverse = Inverse(group, index);
    const double share = -inverse / own.ElementsOfEach();
    group.ForEach(own.grouping.RowsOfEach(), [&](int64_t i) GEMOPS_LAMBDA {
      const int64_t row = own.grouping.Row(index, i);
      group.Store(factors.slope, row,
                  inverse * LoadOr(group, weight, row % channels, 1));
      group.Store(factors.middle, row, group.Load(mean, index));
      group.Store(factors.rstd, row, inverse);
      group.Store(factors.tilt, row, sums.first * share);
      group.Store(factors.intercept, row, sums.second * share);
    });
  }

  template <class TaskGroup>
  GEMOPS_ROW_INLINE double Inverse(TaskGroup& group, int64_t statistic) const {
    const double given = group.Load(deviation, statistic);
    return is_frozen ? 1 / Sqrt(given + epsilon) : given;
  }

  Pieces pieces;
  row::Grouping by_channel;
  int64_t statistics;
  bool is_frozen;
  double epsilon;
  Array weight;
  Array mean;
  Array deviation;  // The variance if it is frozen, else rstd.
  Array weight_gradient;
  Array bias_gradient;
  ApplyGradient factors;
};

using OpGroup = Programs<NormalizeGroup, Summarize, Settle, Apply,
                         SummarizeGradient, SettleGradient, ApplyGradient>;
