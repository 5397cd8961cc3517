// A norm whose statistics are one row's: about its mean, or else about zero.

#include "gemops/engines/row/moments-inl.h"

template <bool kCenters, row::Weights kWeights>
struct NormalizeRow {
  static constexpr row::RowRules kRules = {
      .passes = kCenters ? 3 : 2, .weights = kWeights, .stores = true};

  template <class Row, class V = typename Row::V>
  GEMOPS_ROW_INLINE void Run(Row& row) const {
    const Moments<V> m = [&]() GEMOPS_LAMBDA {
      if constexpr (kCenters) {
        return MomentsOf<Tiny::kIgnored>(row);
      } else {
        return SquaresOf<Tiny::kIgnored>(row);
      }
    }();
    const Pair<V> inverse = m.InverseDeviations(row.count(), epsilon);
    row.Store([&](Element<V> e) GEMOPS_LAMBDA {
      const V deviation =
          kCenters ? Sub(MulAdd(e.x, m.scale, Neg(m.pivot)), m.offset)
                   : Mul(e.x, m.scale);
      return MulAdd(Mul(deviation, inverse.first), e.weight, e.bias);
    });
    if constexpr (kCenters) row.Write(mean, m.Mean());
    row.Write(rstd, inverse.second);
  }

  double epsilon;
  Array mean;
  Array rstd;
};
