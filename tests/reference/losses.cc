#include "tests/reference/losses.h"

#include <algorithm>
#include <cmath>

#include "tests/reference/indexing.h"
#include "tests/reference/source.h"

namespace gemops::reference {
namespace {

using Real = long double;

Real Factor(const std::optional<View>& view, DimSpan index) {
  return view ? Source(*view).at(index).as<Real>() : 1;
}

// `term` takes an input, its target and their index.
template <class Term>
Expected Total(const BinaryLoss& loss, const Term& term) {
  const auto each = [=](DimSpan i) {
    return term(Factor(loss.input, i), Factor(loss.target, i), i) *
           Factor(loss.weight, i);
  };
  const Expected like = Same(loss.input);
  return {like.dtype, loss.reduction == 0 ? like.sizes : Dims(),
          [=](DimSpan index) {
            if (loss.reduction == 0) return each(index).As(like.dtype);
            Estimate sum;
            const int64_t count = CountOf(like.sizes);
            for (int64_t i = 0; i < count; ++i) {
              sum += each(IndexAt(i, like.sizes));
            }
            return (sum * (loss.reduction == 1 ? Real{1} / count : 1))
                .As(like.dtype);
          }};
}

}  // namespace

Expected BinaryLoss::OfProbabilities() const {
  return Total(*this, [](Real x, Real t, DimSpan) {
    return Estimate{-t * std::max(logl(x), -100.0L) -
                    (1 - t) * std::max(log1pl(-x), -100.0L)};
  });
}

Expected BinaryLoss::OfLogits(const std::optional<View>& pos_weight) const {
  return Total(*this, [=](Real x, Real t, DimSpan i) {
    // The terms may be rearranged into multiples of `x` that cancel.
    Estimate sum =
        Estimate{log1pl(expl(-x)), fabsl(x) + 1} * (t * Factor(pos_weight, i));
    return sum += Estimate{log1pl(expl(x)), fabsl(x) + 1} * (1 - t);
  });
}

Expected BinaryLoss::Gradient(const View& grad) const {
  const Real share = reduction == 1 ? Real{1} / input.numel() : 1;
  return Total({input, target, weight, 0}, [=](Real x, Real t, DimSpan i) {
    return Estimate{(x - t) / (x * (1 - x)) * Factor(grad, i) * share};
  });
}

}  // namespace gemops::reference
