// Group norm and batch norm. A line has one channel's elements, and a statistic
// has several lines. One pass summarizes them, teams settle a few factors for
// each line, and a second pass applies those.

#include "gemops/normalize/row_norm-inl.h"

// But a group that is one row of modest length needs only one pass.
using NormalizeGroup = NormalizeRow<true, line::Weights::kByChannel>;

template <class Team>
GEMOPS_LINE double LoadOr(Team& team, Array array, int64_t i, double absent) {
  return array.data != nullptr ? team.Load(array, i) : absent;
}

struct Summarize {
  static constexpr line::Rules kRules = {.passes = 2, .in_pieces = true};

  template <class Line>
  GEMOPS_LINE void Run(Line& line) const {
    LeaveMoments(line, MomentsOf<Tiny::kIgnored>(line));
  }
};

struct Apply {
  static constexpr line::Rules kRules = {.stores = true, .in_pieces = true};

  template <class Line, class V = typename Line::V>
  GEMOPS_LINE void Run(Line& line) const {
    const Standardizer<V> standard(line.Read(middle), line.Read(slope));
    const V level = line.Read(intercept);
    line.Store([&](Element<V> e)
                   GEMOPS_EACH { return standard.Plus(e.x, level); });
  }

  Array middle;
  Array slope;
  Array intercept;
};

// A team for each statistic. Without summaries, it goes by the running ones.
struct Settle {
  template <class Team>
  GEMOPS_LINE void Run(Team& team, int64_t statistic) const {
    const int64_t channel = pieces.grouping.Line(statistic, 0) % channels;
    team.Foresee(weight, channel);
    team.Foresee(bias, channel);
    team.Foresee(running_mean, statistic);
    team.Foresee(running_variance, statistic);
    double center = 0;
    double rest = 0;  // Of the mean, past what a float64 holds.
    double inverse = 0;
    if (pieces.left.array.data == nullptr) {
      center = team.Load(running_mean, statistic);
      inverse = 1 / Sqrt(team.Load(running_variance, statistic) + epsilon);
    } else {
      const Moments<double> m =
          MergeMoments<Tiny::kIgnored>(team, pieces, statistic);
      const double count = pieces.ElementsOfEach();
      center = m.Mean();
      rest = (m.pivot - (m.pivot + m.offset) + m.offset) / m.scale;
      if (!is_batch || m.spread != 0 || epsilon != 0) {
        inverse = m.InverseDeviations(count, epsilon).second;
      }
      Follow(team, running_mean, statistic, center);
      Follow(team, running_variance, statistic,
             m.spread / (count - 1) / m.scale / m.scale);
      team.StoreOnce(variance, statistic, m.spread / count / m.scale / m.scale);
    }
    team.StoreOnce(mean, statistic, center);
    team.StoreOnce(rstd, statistic, inverse);

    const double middle = factors.middle.dtype == DType::kFloat32
                              ? static_cast<float>(center)
                              : center;
    rest += center - middle;
    team.ForEach(pieces.grouping.LinesOfEach(), [&](int64_t i) GEMOPS_EACH {
      const int64_t line = pieces.grouping.Line(statistic, i);
      const double slope = inverse * LoadOr(team, weight, line % channels, 1);
      const double level = LoadOr(team, bias, line % channels, 0);
      team.Store(factors.middle, line, middle);
      team.Store(factors.slope, line, slope);
      team.Store(factors.intercept, line,
                 rest == 0 ? level : level - rest * slope);
    });
  }

  template <class Team>
  GEMOPS_LINE void Follow(Team& team, Array running, int64_t i,
                          double value) const {
    if (running.data == nullptr) return;
    team.StoreOnce(running, i,
                   momentum * value + (1 - momentum) * team.Load(running, i));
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
// line, this leaves a pivot, the sum of y, the sum of y * (x - pivot), and the
// scale of x and the pivot, which is 1 unless that sum overflowed.
// SettleGradient then adds (pivot - mean) times the sum of y.
struct SummarizeGradient {
  static constexpr line::Rules kRules = {.inputs = 2, .in_pieces = true};

  template <class Line, class V = typename Line::V>
  GEMOPS_LINE void Run(Line& line) const {
    const auto measure = [&](V scale) GEMOPS_EACH -> Moments<V> {
      const V pivot = mean.data != nullptr ? Mul(line.Read(mean), scale)
                                           : WeightedMean(line, scale);
      const Pair<V> sums =
          line.template Fold<Total>([&](Element<V> e) GEMOPS_EACH -> Pair<V> {
            return {e.y, Mul(e.y, MulAdd(e.x, scale, Neg(pivot)))};
          });
      return {pivot, sums.first, sums.second, scale};
    };
    LeaveMoments(line, Rescaling<Tiny::kIgnored, V>(line, measure));
  }

  // The mean of x * scale, with weights |y|; 0 if there is no such number.
  //
  // About this pivot, the magnitudes of the terms add up to at most twice what
  // they do about the true mean, wherever that is, so little more is lost to
  // rounding. The plain mean of x has no such bound: one huge x whose y is 0,
  // as under a mask, would draw it away from all the elements that count.
  template <class Line, class V>
  static GEMOPS_LINE V WeightedMean(Line& line, V scale) {
    const V share = Div(scale, line.count());  // Keeps the sum in range.
    const Pair<V> sums =
        line.template Fold<Total>([&](Element<V> e) GEMOPS_EACH -> Pair<V> {
          return {Mul(Abs(e.y), Mul(e.x, share)), Abs(e.y)};
        });
    const V pivot = Mul(Div(sums.first, sums.second), line.count());
    return IfThenElse(IsBounded(pivot), pivot, Splat<V>(0));
  }

  // Each line's true mean, which is the best pivot. If this is null, a first
  // pass over the piece finds another.
  Array mean;
};

struct ApplyGradient {
  static constexpr line::Rules kRules = {
      .inputs = 2, .stores = true, .in_pieces = true};

  template <class Line, class V = typename Line::V>
  GEMOPS_LINE void Run(Line& line) const {
    const V own_slope = line.Read(slope);
    if (tilt.data == nullptr) {
      return line.Store([&](Element<V> e)
                            GEMOPS_EACH { return Mul(e.y, own_slope); });
    }
    const Standardizer<V> standard(line.Read(middle), line.Read(rstd));
    const V own_tilt = line.Read(tilt);
    const V level = line.Read(intercept);
    line.Store([&](Element<V> e) GEMOPS_EACH {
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

// A team for each of the first `statistics`, and then one for each channel.
struct SettleGradient {
  template <class Team>
  GEMOPS_LINE void Run(Team& team, int64_t part) const {
    const bool is_channel = part >= statistics;
    const int64_t index = is_channel ? part - statistics : part;
    const Pieces own = {pieces.left, is_channel ? by_channel : pieces.grouping};
    const int64_t channels = by_channel.statistics;
    const int64_t count = own.left.array.data != nullptr ? own.OfEach() : 0;
    const Pair<double> sums = team.template Fold<Total>(
        count, [&](int64_t i) GEMOPS_EACH -> Pair<double> {
          const Pieces::Piece piece = own.At(index, i);
          const auto [pivot, total, product, scale] = piece.values;
          const int64_t statistic = pieces.grouping.StatisticOf(piece.line);
          const double factor =
              is_channel ? 1 : LoadOr(team, weight, piece.line % channels, 1);
          const double away = pivot - team.Load(mean, statistic) * scale;
          double standard = (product + away * total) * Inverse(team, statistic);
          if (scale != 1) standard /= scale;
          return {factor * standard, factor * total};
        });
    if (is_channel) {
      team.StoreOnce(weight_gradient, index, sums.first);
      team.StoreOnce(bias_gradient, index, sums.second);
      return;
    }

    const double inverse = Inverse(team, index);
    const double share = -inverse / own.ElementsOfEach();
    team.ForEach(own.grouping.LinesOfEach(), [&](int64_t i) GEMOPS_EACH {
      const int64_t line = own.grouping.Line(index, i);
      team.Store(factors.slope, line,
                 inverse * LoadOr(team, weight, line % channels, 1));
      team.Store(factors.middle, line, team.Load(mean, index));
      team.Store(factors.rstd, line, inverse);
      team.Store(factors.tilt, line, sums.first * share);
      team.Store(factors.intercept, line, sums.second * share);
    });
  }

  template <class Team>
  GEMOPS_LINE double Inverse(Team& team, int64_t statistic) const {
    const double given = team.Load(deviation, statistic);
    return is_frozen ? 1 / Sqrt(given + epsilon) : given;
  }

  Pieces pieces;
  line::Grouping by_channel;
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
