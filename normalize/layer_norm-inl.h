// Layer norm and RMS norm. A backward program's y is the gradient.

#include "gemops/normalize/row_norm-inl.h"

template <bool kCenters>
using Forward = NormalizeRow<kCenters, line::Weights::kByPosition>;

// One read gives the input's gradient, and the terms of the other two.
template <bool kCenters>
struct Backward {
  static constexpr line::Rules kRules = {.inputs = 2,
                                         .passes = 3,
                                         .weights = line::Weights::kByPosition,
                                         .stores = true,
                                         .accumulates = true};

  template <class Line, class V = typename Line::V>
  GEMOPS_LINE void Run(Line& line) const {
    const V inverse = line.Read(rstd);
    const Standardizer<V> standard(kCenters ? line.Read(mean) : Splat<V>(0),
                                   inverse);
    line.Accumulate([&](Element<V> e) GEMOPS_EACH -> Pair<V> {
      return {Mul(e.y, standard(e.x)), e.y};
    });
    const Pair<V> sums =
        line.template Fold<Total>([&](Element<V> e) GEMOPS_EACH -> Pair<V> {
          const V slope = Mul(e.y, e.weight);
          return {Mul(slope, standard(e.x)), slope};
        });
    const V tilt = Neg(Div(sums.first, line.count()));
    const V level =
        kCenters ? Neg(Div(sums.second, line.count())) : Splat<V>(0);
    line.Store([&](Element<V> e) GEMOPS_EACH {
      return Mul(MulAdd(standard(e.x), tilt, MulAdd(e.y, e.weight, level)),
                 inverse);
    });
  }

  Array mean;
  Array rstd;
};

// Adds up what those accumulated.
struct SumColumns {
  static constexpr line::Rules kRules = {.inputs = 2, .hot = false};

  template <class Line, class V = typename Line::V>
  GEMOPS_LINE void Run(Line& line) const {
    const Pair<V> sums = line.template Fold<Total>(
        [](Element<V> e) GEMOPS_EACH -> Pair<V> { return {e.x, e.y}; });
    line.Write(weight, sums.first);
    line.Write(bias, sums.second);
  }

  Array weight;
  Array bias;
};

using OpGroup = Programs<Forward<true>, Forward<false>, Backward<true>,
                         Backward<false>, SumColumns>;
