// A norm whose statistics are one row's: about its mean, or else about zero.

#include "gemops/engines/row/moments-inl.h"

template <bool kCenters, line::Weights kWeights>
struct NormalizeRow {
  static constexpr line::Rules kRules = {
      .passes = kCenters ? 3 : 2, .weights = kWeights, .stores = true};

  template <class Line, class V = typename Line::V>
  GEMOPS_LINE void Run(Line& line) const {
    const Moments<V> m = [&]() GEMOPS_EACH {
      if constexpr (kCenters) {
        return MomentsOf<Tiny::kIgnored>(line);
      } else {
        return SquaresOf<Tiny::kIgnored>(line);
      }
    }();
    const Pair<V> inverse = m.InverseDeviations(line.count(), epsilon);
    line.Store([&](Element<V> e) GEMOPS_EACH {
      const V away = kCenters
                         ? Sub(MulAdd(e.x, m.scale, Neg(m.pivot)), m.offset)
                         : Mul(e.x, m.scale);
      return MulAdd(Mul(away, inverse.first), e.weight, e.bias);
    });
    if constexpr (kCenters) line.Write(mean, m.Mean());
    line.Write(rstd, inverse.second);
  }

  double epsilon;
  Array mean;
  Array rstd;
};
