// The losses that pick one class's score for each target.

#include "gemops/engines/row/exponents-inl.h"

// The targets of scores that lie as [outer, classes, inner].
struct Targets {
  struct Pick {
    int64_t offset;  // Of the score, or -1 if there is none.
    double weight;   // Then 0, or NaN for a bad target.
  };

  template <class Team>
  GEMOPS_LINE Pick At(Team& team, int64_t i) const {
    const int64_t target = reinterpret_cast<const int64_t*>(targets.data)[i];
    if (target == ignored) return {-1, 0};
    if (target < 0 || target >= classes) {
      team.ReportBadIndex();
      return {-1, NotANumber<double>()};
    }
    return {(i / inner * classes + target) * inner + i % inner,
            weights.data != nullptr ? team.Load(weights, target) : 1};
  }

  Array targets;
  Array weights;
  int64_t count;
  int64_t classes;
  int64_t inner;
  int64_t ignored;
};

struct Conclusion {
  template <class Team>
  GEMOPS_LINE void Store(Team& team, int64_t i, Pair<double> sums) const {
    team.StoreOnce(loss, i, divides ? sums.first / sums.second : sums.first);
    team.StoreOnce(weight, i, sums.second);
  }

  Array loss;
  Array weight = {};
  bool divides = false;
};

// A team for each run of `run` targets.
struct SumLosses {
  template <class Team>
  GEMOPS_LINE void Run(Team& team, int64_t part) const {
    const int64_t first = part * run;
    const int64_t count =
        targets.count - first < run ? targets.count - first : run;
    const auto term = [&](int64_t i) GEMOPS_EACH -> Pair<double> {
      const Targets::Pick pick = targets.At(team, first + i);
      if (pick.offset < 0) return {pick.weight, pick.weight};
      double score = team.Load(scores, pick.offset);
      if (exponents.peak.data != nullptr) {
        const double peak = team.Load(exponents.peak, first + i);
        score = IsBounded(peak)
                    ? score - peak - team.Load(exponents.excess, first + i)
                    : NotANumber<double>();
      }
      return {-pick.weight * score, pick.weight};
    };
    to.Store(team, part, team.template Fold<Total>(count, term));
  }

  Targets targets;
  Array scores;
  SumExponents exponents;  // Null if the scores are log-probabilities.
  int64_t run;
  Conclusion to;
};

struct MergeLosses {
  template <class Team>
  GEMOPS_LINE void Run(Team& team, int64_t) const {
    to.Store(team, 0,
             team.template Fold<Total>(
                 count, [&](int64_t i) GEMOPS_EACH -> Pair<double> {
                   return {team.Load(from.loss, i), team.Load(from.weight, i)};
                 }));
  }

  Conclusion from;
  int64_t count;
  Conclusion to;
};

// A team for each target. The other scores' gradients are zero already.
struct PlaceGradient {
  template <class Team>
  GEMOPS_LINE void Run(Team& team, int64_t i) const {
    const Targets::Pick pick = targets.At(team, i);
    if (pick.offset < 0) return;
    double slope = team.Load(grad, is_reduced ? 0 : i);
    if (divisor.data != nullptr) slope /= team.Load(divisor, 0);
    team.StoreOnce(out, pick.offset, -pick.weight * slope);
  }

  Targets targets;
  Array grad;
  bool is_reduced;
  Array divisor;
  Array out;
};

using OpGroup = Programs<SumExponents, MergeExponents, SumLosses, MergeLosses,
                         PlaceGradient>;
