// Computes means and sums of squares without overflow or catastrophic
// cancellation.

// The moments of numbers that were first multiplied by `scale`, a power of two.
template <class V>
struct Moments {
  GEMOPS_ROW_INLINE V Mean() const { return Div(Add(pivot, offset), scale); }

  // Returns 1 / sqrt(variance + epsilon) twice: first for the scaled numbers,
  // then for the unscaled ones.
  GEMOPS_ROW_INLINE Pair<V> InverseDeviations(V count, double epsilon) const {
    // If the spread is zero, only epsilon remains, and scaling it could make it
    // underflow.
    const V unit = IfThenElse(IsZero(spread), Splat<V>(1), scale);
    const V least = Mul(Mul(Splat<V>(epsilon), unit), unit);
    const V inverse = Div(Splat<V>(1), Sqrt(Add(Div(spread, count), least)));
    return {inverse, Mul(inverse, unit)};
  }

  V pivot;   // An estimate of the mean.
  V offset;  // The mean minus `pivot`.
  V spread;  // The sum of squares about the mean.
  V scale;
};

// Whether squares that underflow matter. They do not where an epsilon is added
// to them.
enum class Tiny : uint8_t { kIgnored, kKept };

// Calls `measure(scale)` with a scale of 1, and again with another scale if the
// result overflowed or underflowed. A row that was in range gets a scale of 1
// both times, so its result does not depend on the rows computed with it.
template <Tiny kTiny, class V, class Scope, class Measure>
GEMOPS_ROW_INLINE Moments<V> Rescaling(Scope& scope, Measure measure) {
  constexpr double kShrink = kIsFloat32<V> ? 0x1p-88 : 0x1p-704;
  constexpr double kTinySpread = kIsFloat32<V> ? 0x1p-80 : 0x1p-640;
  // If the mean is at least this large, a deviation from it is either zero or
  // large enough that its square does not underflow.
  constexpr double kTinyMean = kIsFloat32<V> ? 0x1p-20 : 0x1p-160;
  V scale = Splat<V>(1);
  for (bool again = false;; again = true) {
    const Moments<V> moments = measure(scale);
    scale = IfThenElse(IsBounded(moments.spread), scale, Splat<V>(kShrink));
    if constexpr (kTiny == Tiny::kKept) {
      scale = IfThenElse(And(Lt(moments.spread, Splat<V>(kTinySpread)),
                             Lt(Abs(moments.pivot), Splat<V>(kTinyMean))),
                         Splat<V>(1 / kShrink), scale);
    }
    if (again || scope.All(Eq(scale, Splat<V>(1)))) return moments;
  }
}

// Computes a row's moments in two passes. The second also corrects the mean.
template <Tiny kTiny, class Row, class V = typename Row::V>
GEMOPS_ROW_INLINE Moments<V> MomentsOf(Row& row) {
  return Rescaling<kTiny, V>(row, [&](V scale) GEMOPS_LAMBDA -> Moments<V> {
    const V total = row.template Reduce<Total>(
        [&](Element<V> e) GEMOPS_LAMBDA { return Mul(e.x, scale); });
    const V pivot = Div(total, row.count());
    const auto [rest, squares] =
        row.template Reduce<Total>([&](Element<V> e) GEMOPS_LAMBDA -> Pair<V> {
          const V deviation = MulAdd(e.x, scale, Neg(pivot));
          return {deviation, Mul(deviation, deviation)};
        });
    V offset = Div(rest, row.count());
    const V spread = AtLeast(Sub(squares, Mul(offset, rest)), Splat<V>(0));
    if constexpr (kTiny == Tiny::kKept) {
      // `exact` is the offset that follows from `total`, which may have no
      // rounding error. Prefer it if the measured offset differs from it by
      // less than the rounding error of the deviations.
      const V exact = Div(Fma(Neg(pivot), row.count(), total), row.count());
      const V noise = Mul(Sqrt(Div(spread, row.count())),
                          Splat<V>(kIsFloat32<V> ? 0x1p-22 : 0x1p-51));
      offset = IfThenElse(Lt(Abs(Sub(offset, exact)), noise), exact, offset);
    }
    return {pivot, IfThenElse(IsBounded(pivot), offset, Splat<V>(0)), spread,
            scale};
  });
}

// Computes a row's sum of squares about zero, in one pass.
template <Tiny kTiny, class Row, class V = typename Row::V>
GEMOPS_ROW_INLINE Moments<V> SquaresOf(Row& row) {
  return Rescaling<kTiny, V>(row, [&](V scale) GEMOPS_LAMBDA -> Moments<V> {
    const V squares =
        row.template Reduce<Total>([&](Element<V> e) GEMOPS_LAMBDA {
          const V scaled = Mul(e.x, scale);
          return Mul(scaled, scaled);
        });
    return {Splat<V>(0), Splat<V>(0), squares, scale};
  });
}

template <class Row, class V>
GEMOPS_ROW_INLINE void WritePartialMoments(Row& row, Moments<V> moments) {
  row.WritePartial(moments.pivot, moments.offset, moments.spread,
                   moments.scale);
}

// Merges the partials from WritePartialMoments. A partial of zeros adds no
// spread.
template <Tiny kTiny, class TaskGroup>
GEMOPS_ROW_INLINE Moments<double> MergeMoments(TaskGroup& group,
                                               const Pieces& pieces,
                                               int64_t statistic) {
  const auto measure = [&](double scale) GEMOPS_LAMBDA -> Moments<double> {
    const auto at = [&](int64_t i) GEMOPS_LAMBDA {
      Pieces::Piece piece = pieces.At(statistic, i);
      auto& [pivot, offset, spread, own] = piece.values;
      const double ratio = own == 1 || own == 0 ? scale : scale / own;
      pivot *= ratio;
      offset *= ratio;
      spread = spread * ratio * ratio;
      return piece;
    };
    const double first = at(0).values[0];
    const double pivot = IsBounded(first) ? first : 0;
    const auto deviation = [&](const Pieces::Piece& piece) GEMOPS_LAMBDA {
      return piece.values[0] - pivot + piece.values[1];
    };
    const double offset =
        group.template Reduce<Total>(pieces.OfEach(),
                                     [&](int64_t i) GEMOPS_LAMBDA {
                                       const Pieces::Piece piece = at(i);
                                       return piece.count * deviation(piece);
                                     }) /
        pieces.ElementsOfEach();
    const double spread = group.template Reduce<Total>(
        pieces.OfEach(), [&](int64_t i) GEMOPS_LAMBDA {
          const Pieces::Piece piece = at(i);
          const double apart = deviation(piece) - offset;
          return piece.values[2] + piece.count * apart * apart;
        });
    return {pivot, offset, spread, scale};
  };
  return Rescaling<kTiny, double>(group, measure);
}
