// Means and sums of squares that neither overflow nor cancel.

// Of numbers that were first multiplied by `scale`, a power of two.
template <class V>
struct Moments {
  GEMOPS_LINE V Mean() const { return Div(Add(pivot, offset), scale); }

  // 1 / sqrt(variance + epsilon): for the scaled numbers, and for the true
  // ones.
  GEMOPS_LINE Pair<V> InverseDeviations(V count, double epsilon) const {
    // Without a spread, a scaled epsilon would be all there is, and underflow.
    const V unit = IfThenElse(IsZero(spread), Splat<V>(1), scale);
    const V least = Mul(Mul(Splat<V>(epsilon), unit), unit);
    const V inverse = Div(Splat<V>(1), Sqrt(Add(Div(spread, count), least)));
    return {inverse, Mul(inverse, unit)};
  }

  V pivot;   // Near the mean,
  V offset;  // and the rest of it.
  V spread;  // The sum of squares about the mean.
  V scale;
};

// Whether tiny squares matter: not where an epsilon is added to them.
enum class Tiny : uint8_t { kIgnored, kKept };

// Calls `measure(scale)` with 1, and once more if that was out of range. A line
// that was in range gets 1 again, so its neighbours change none of its bits.
template <Tiny kTiny, class V, class Crew, class Measure>
GEMOPS_LINE Moments<V> Rescaling(Crew& crew, Measure measure) {
  constexpr double kShrink = kIsFloat32<V> ? 0x1p-88 : 0x1p-704;
  constexpr double kTinySpread = kIsFloat32<V> ? 0x1p-80 : 0x1p-640;
  // Numbers near a larger mean differ by enough, or not at all.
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
    if (again || crew.All(Eq(scale, Splat<V>(1)))) return moments;
  }
}

// In two passes, of which the second also corrects the mean.
template <Tiny kTiny, class Line, class V = typename Line::V>
GEMOPS_LINE Moments<V> MomentsOf(Line& line) {
  return Rescaling<kTiny, V>(line, [&](V scale) GEMOPS_EACH -> Moments<V> {
    const V total = line.template Fold<Total>(
        [&](Element<V> e) GEMOPS_EACH { return Mul(e.x, scale); });
    const V pivot = Div(total, line.count());
    const auto [rest, squares] =
        line.template Fold<Total>([&](Element<V> e) GEMOPS_EACH -> Pair<V> {
          const V away = MulAdd(e.x, scale, Neg(pivot));
          return {away, Mul(away, away)};
        });
    V offset = Div(rest, line.count());
    const V spread = AtLeast(Sub(squares, Mul(offset, rest)), Splat<V>(0));
    if constexpr (kTiny == Tiny::kKept) {
      // A correction within the rounding of the deviations is only noise, and
      // the total may be exact.
      const V exact = Div(Fma(Neg(pivot), line.count(), total), line.count());
      const V noise = Mul(Sqrt(Div(spread, line.count())),
                          Splat<V>(kIsFloat32<V> ? 0x1p-22 : 0x1p-51));
      offset = IfThenElse(Lt(Abs(Sub(offset, exact)), noise), exact, offset);
    }
    return {pivot, IfThenElse(IsBounded(pivot), offset, Splat<V>(0)), spread,
            scale};
  });
}

// The same about zero.
template <Tiny kTiny, class Line, class V = typename Line::V>
GEMOPS_LINE Moments<V> SquaresOf(Line& line) {
  return Rescaling<kTiny, V>(line, [&](V scale) GEMOPS_EACH -> Moments<V> {
    const V squares = line.template Fold<Total>([&](Element<V> e) GEMOPS_EACH {
      const V scaled = Mul(e.x, scale);
      return Mul(scaled, scaled);
    });
    return {Splat<V>(0), Splat<V>(0), squares, scale};
  });
}

template <class Line, class V>
GEMOPS_LINE void LeaveMoments(Line& line, Moments<V> moments) {
  line.Leave(moments.pivot, moments.offset, moments.spread, moments.scale);
}

// Merges what LeaveMoments left. A summary of zeros adds no spread.
template <Tiny kTiny, class Team>
GEMOPS_LINE Moments<double> MergeMoments(Team& team, const Pieces& pieces,
                                         int64_t statistic) {
  const auto measure = [&](double scale) GEMOPS_EACH -> Moments<double> {
    const auto at = [&](int64_t i) GEMOPS_EACH {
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
    const auto away = [&](const Pieces::Piece& piece) GEMOPS_EACH {
      return piece.values[0] - pivot + piece.values[1];
    };
    const double offset =
        team.template Fold<Total>(pieces.OfEach(),
                                  [&](int64_t i) GEMOPS_EACH {
                                    const Pieces::Piece piece = at(i);
                                    return piece.count * away(piece);
                                  }) /
        pieces.ElementsOfEach();
    const double spread =
        team.template Fold<Total>(pieces.OfEach(), [&](int64_t i) GEMOPS_EACH {
          const Pieces::Piece piece = at(i);
          const double apart = away(piece) - offset;
          return piece.values[2] + piece.count * apart * apart;
        });
    return {pivot, offset, spread, scale};
  };
  return Rescaling<kTiny, double>(team, measure);
}
