#include "gemops/engines/row/moments-inl.h"

// The norm of order 2.
struct Length {
  static constexpr line::Rules kRules = {.in_pieces = true, .lists = true};

  template <class Line, class V = typename Line::V>
  GEMOPS_LINE void Run(Line& line) const {
    const Moments<V> squares = SquaresOf<Tiny::kKept>(line);
    if (line.leaves()) return LeaveMoments(line, squares);
    line.Write(out, Div(Sqrt(squares.spread), squares.scale));
  }

  Array out;
};

struct MergeLengths {
  template <class Team>
  GEMOPS_LINE void Run(Team& team, int64_t statistic) const {
    const Moments<double> squares =
        MergeMoments<Tiny::kKept>(team, pieces, statistic);
    team.StoreOnce(to.out, statistic, Sqrt(squares.spread) / squares.scale);
  }

  Pieces pieces;
  Length to;
};

// The greatest magnitude, or for a negative order minus the least.
template <class Line, class V = typename Line::V>
GEMOPS_LINE V SignedExtreme(Line& line, double order) {
  const V sign = Splat<V>(order < 0 ? -1 : 1);
  return line.template Fold<Peak>(
      [&](Element<V> e) GEMOPS_EACH { return Mul(Abs(e.x), sign); });
}

// The norms of order 0, 1 and ±inf.
struct Magnitudes {
  static constexpr line::Rules kRules = {.in_pieces = true, .lists = true};

  template <class Line, class V = typename Line::V>
  GEMOPS_LINE void Run(Line& line) const {
    const auto term = [&](Element<V> e) GEMOPS_EACH {
      return IfThenElse(IsZero(e.x), Splat<V>(0),
                        counts ? Splat<V>(1) : Abs(e.x));
    };
    const V norm =
        sums ? line.template Fold<Total>(term) : SignedExtreme(line, order);
    if (line.leaves()) return line.Leave(norm, norm, norm, norm);
    line.Write(out, Abs(norm));
  }

  Array out;
  double order;
  bool counts = order == 0;
  bool sums = order == 0 || order == 1;
};

struct MergeMagnitudes {
  template <class Team>
  GEMOPS_LINE void Run(Team& team, int64_t statistic) const {
    const auto at = [&](int64_t i) GEMOPS_EACH {
      return pieces.At(statistic, i).values[0];
    };
    team.StoreOnce(
        to.out, statistic,
        Abs(to.sums ? team.template Fold<Total>(pieces.OfEach(), at)
                    : team.template Fold<Peak>(pieces.OfEach(), at)));
  }

  Pieces pieces;
  Magnitudes to;
};

// Any other norm, in units of the magnitude that counts most. It always leaves
// the root to a team, which has the precision for it.
struct Powers {
  static constexpr line::Rules kRules = {
      .passes = 2, .in_pieces = true, .lists = true, .hot = false};

  template <class Line, class V = typename Line::V>
  GEMOPS_LINE void Run(Line& line) const {
    const V unit = SignedExtreme(line, order);
    const V total = line.template Fold<Total>([&](Element<V> e) GEMOPS_EACH {
      return Decay(Mul(Logarithm(Abs(Div(e.x, unit))), Splat<V>(order)));
    });
    line.Leave(unit, total, unit, unit);
  }

  Array out;
  double order;
};

struct MergePowers {
  template <class Team>
  GEMOPS_LINE void Run(Team& team, int64_t statistic) const {
    const double unit =
        team.template Fold<Peak>(pieces.OfEach(), [&](int64_t i) GEMOPS_EACH {
          return pieces.At(statistic, i).values[0];
        });
    const double total =
        team.template Fold<Total>(pieces.OfEach(), [&](int64_t i) GEMOPS_EACH {
          // A piece whose unit is 0 or infinite has no total.
          const Pieces::Piece piece = pieces.At(statistic, i);
          if (!(piece.values[1] > 0)) return 0.0;
          return piece.values[1] * std::pow(piece.values[0] / unit, to.order);
        });
    const bool has_total = unit != 0 && IsBounded(unit);
    team.StoreOnce(to.out, statistic,
                   Abs(unit) * (has_total ? std::pow(total, 1 / to.order) : 1));
  }

  Pieces pieces;
  Powers to;
};

using OpGroup = Programs<Length, MergeLengths, Magnitudes, MergeMagnitudes,
                         Powers, MergePowers>;
