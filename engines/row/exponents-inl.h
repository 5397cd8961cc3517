// The logarithm of a sum of exponentials, as `peak` + `excess`. If there is no
// array for the excess, the one for the peak gets their sum.

struct SumExponents {
  static constexpr line::Rules kRules = {.passes = 2, .in_pieces = true};

  template <class Line, class V = typename Line::V>
  GEMOPS_LINE void Run(Line& line) const {
    const V top =
        line.template Fold<Peak>([](Element<V> e) GEMOPS_EACH { return e.x; });
    const V sum = line.template Fold<Total>(
        [&](Element<V> e) GEMOPS_EACH { return SummedDecay(Sub(e.x, top)); });
    // An infinite peak is the answer, whatever the sum has become.
    const V total = IfThenElse(IsBounded(top), sum, Splat<V>(1));
    if (line.leaves()) return line.Leave(top, total, top, top);
    const V logarithm = Logarithm(total);
    line.Write(peak, excess.data ? top : Add(top, logarithm));
    line.Write(excess, logarithm);
  }

  Array peak;
  Array excess = {};
};

struct MergeExponents {
  template <class Team>
  GEMOPS_LINE void Run(Team& team, int64_t statistic) const {
    const double top =
        team.template Fold<Peak>(pieces.OfEach(), [&](int64_t i) GEMOPS_EACH {
          return pieces.At(statistic, i).values[0];
        });
    const double sum =
        team.template Fold<Total>(pieces.OfEach(), [&](int64_t i) GEMOPS_EACH {
          const Pieces::Piece piece = pieces.At(statistic, i);
          return piece.values[1] * Decay(piece.values[0] - top);
        });
    const double logarithm = IsBounded(top) ? Logarithm(sum) : 0;
    team.StoreOnce(to.peak, statistic, to.excess.data ? top : top + logarithm);
    team.StoreOnce(to.excess, statistic, logarithm);
  }

  Pieces pieces;
  SumExponents to;
};
