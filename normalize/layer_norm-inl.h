// Layer norm and RMS norm. A backward program's y is the gradient.

#include "gemops/normalize/row_norm-inl.h"

template <bool kCenters>
using Forward = NormalizeRow<kCenters, row::Weights::kByPosition>;

// Reads each row once, to store the input's gradient and to accumulate the
// terms of the weight's and the bias's.
template <bool kCenters>
struct Backward {
  static constexpr row::RowRules kRules = {.inputs = 2,
                                           .passes = 3,
                                           .weights = row::Weights::kByPosition,
                                           .stores = true,
                                           .accumulates = true};

  template <class Row, class V = typename Row::V>
  GEMOPS_ROW_INLINE void Run(Row& row) const {
    const V inverse = row.Read(rstd);
    const Standardizer<V> standard(kCenters ? row.Read(mean) : Splat<V>(0),
                                   inverse);
    row.Accumulate([&](Element<V> e) GEMOPS_LAMBDA -> Pair<V> {
      return {Mul(e.y, standard(e.x)), e.y};
    });
    const Pair<V> sums =
        row.template Reduce<Total>([&](Element<V> e) GEMOPS_LAMBDA -> Pair<V> {
          const V slope = Mul(e.y, e.weight);
          return {Mul(slope, standard(e.x)), slope};
        });
    const V tilt = Neg(Div(sums.first, row.count()));
    const V level = kCenters ? Neg(Div(sums.second, row.count())) : Splat<V>(0);
    row.Store([&](Element<V> e) GEMOPS_LAMBDA {
      return Mul(MulAdd(standard(e.x), tilt, MulAdd(e.y, e.weight, level)),
                 inverse);
    });
  }

  Array mean;
  Array rstd;
};

// Adds up the accumulated terms into the gradients of the weight and the bias.
struct SumColumns {
  static constexpr row::RowRules kRules = {.inputs = 2, .hot = false};

  template <class Row, class V = typename Row::V>
  GEMOPS_ROW_INLINE void Run(Row& row) const {
    const Pair<V> sums = row.template Reduce<Total>(
        [](Element<V> e) GEMOPS_LAMBDA -> Pair<V> { return {e.x, e.y}; });
    row.Write(weight, sums.first);
    row.Write(bias, sums.second);
  }

  Array weight;
  Array bias;
};

using OpGroup = Programs<Forward<true>, Forward<false>, Backward<true>,
                         Backward<false>, SumColumns>;
