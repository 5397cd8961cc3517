// The losses that pick one class's score for each target.

#include "gemops/engines/row/exponents-inl.h"

// The targets of scores that lie as [outer, classes, inner].
struct Targets {
  struct Pick {
    int64_t offset;  // Of the score, or -1 if there is none.
    double weight;   // Without a score it is 0, or NaN for a bad target.
  };

  template <class TaskGroup>
  GEMOPS_ROW_INLINE Pick At(TaskGroup& group, int64_t i) const {
    const int64_t target = reinterpret_cast<const int64_t*>(targets.data)[i];
    if (target == ignored) return {-1, 0};
    if (target < 0 || target >= classes) {
      group.ReportBadIndex();
      return {-1, NotANumber<double>()};
    }
    // Most inputs are matrices, and a division would cost more than all else.
    const int64_t outer = inner == 1 ? i : i / inner;
    return {(outer * (classes - 1) + target) * inner + i,
            weights.data != nullptr ? group.Load(weights, target) : 1};
  }

  Array targets;
  Array weights;
  int64_t count;
  int64_t classes;
  int64_t inner;
  int64_t ignored;
};

struct Conclusion {
  template <class TaskGroup>
  GEMOPS_ROW_INLINE void Store(TaskGroup& group, int64_t i,
                               Pair<double> sums) const {
    group.StoreOnce(loss, i, divides ? sums.first / sums.second : sums.first);
    group.StoreOnce(weight, i, sums.second);
  }

  Array loss;
  Array weight = {};
  bool divides = false;
};

// One task group takes each run of `run` targets.
struct SumLosses {
  template <class TaskGroup>
  GEMOPS_ROW_INLINE void Run(TaskGroup& group, int64_t part) const {
    const int64_t first = part * run;
    const int64_t count =
        targets.count - first < run ? targets.count - first : run;
    const auto term = [&](int64_t i) GEMOPS_LAMBDA -> Pair<double> {
      const Targets::Pick pick = targets.At(group, first + i);
      if (pick.offset < 0) return {pick.weight, pick.weight};
      double score = group.Load(scores, pick.offset);
      if (exponents.maximum.data != nullptr) {
        const double maximum = group.Load(exponents.maximum, first + i);
        score = IsBounded(maximum)
                    ? score - maximum - group.Load(exponents.excess, first + i)
                    : NotANumber<double>();
      }
      return {-pick.weight * score, pick.weight};
    };
    to.Store(group, part, group.template Reduce<Total>(count, term));
  }

  Targets targets;
  Array scores;
  SumExponents exponents;  // Null if the scores are log-probabilities.
  int64_t run;
  Conclusion to;
};

struct MergeLosses {
  template <class TaskGroup>
  GEMOPS_ROW_INLINE void Run(TaskGroup& group, int64_t) const {
    to.Store(group, 0,
             group.template Reduce<Total>(
                 count, [&](int64_t i) GEMOPS_LAMBDA -> Pair<double> {
                   return {group.Load(from.loss, i),
                           group.Load(from.weight, i)};
                 }));
  }

  Conclusion from;
  int64_t count;
  Conclusion to;
};

// One task group takes each target. The gradients of the other scores are
// already zero.
struct PlaceGradient {
  template <class TaskGroup>
  GEMOPS_ROW_INLINE void Run(TaskGroup& group, int64_t i) const {
    const Targets::Pick pick = targets.At(group, i);
    if (pick.offset < 0) return;
    double slope = group.Load(grad, is_reduced ? 0 : i);
    if (divisor.data != nullptr) slope /= group.Load(divisor, 0);
    group.StoreOnce(out, pick.offset, -pick.weight * slope);
  }

  Targets targets;
  Array grad;
  bool is_reduced;
  Array divisor;
  Array out;
};

using OpGroup = Programs<SumExponents, MergeExponents, SumLosses, MergeLosses,
                         PlaceGradient>;
