#include "gemops/engines/row/moments-inl.h"

// The norm of order 2.
struct Length {
  static constexpr row::RowRules kRules = {.in_pieces = true, .lists = true};

  template <class Row, class V = typename Row::V>
  GEMOPS_ROW_INLINE void Run(Row& row) const {
    const Moments<V> squares = SquaresOf<Tiny::kKept>(row);
    if (row.writes_partials()) return WritePartialMoments(row, squares);
    row.Write(out, Div(Sqrt(squares.spread), squares.scale));
  }

  Array out;
};

struct MergeLengths {
  template <class TaskGroup>
  GEMOPS_ROW_INLINE void Run(TaskGroup& group, int64_t statistic) const {
    const Moments<double> squares =
        MergeMoments<Tiny::kKept>(group, pieces, statistic);
    group.StoreOnce(to.out, statistic, Sqrt(squares.spread) / squares.scale);
  }

  Pieces pieces;
  Length to;
};

// The greatest magnitude, or for a negative order minus the least.
template <class Row, class V = typename Row::V>
GEMOPS_ROW_INLINE V SignedExtreme(Row& row, double order) {
  const V sign = Splat<V>(order < 0 ? -1 : 1);
  return row.template Reduce<Maximum>(
      [&](Element<V> e) GEMOPS_LAMBDA { return Mul(Abs(e.x), sign); });
}

// The norms of order 0, 1 and ±inf.
struct Magnitudes {
  static constexpr row::RowRules kRules = {.in_pieces = true, .lists = true};

  template <class Row, class V = typename Row::V>
  GEMOPS_ROW_INLINE void Run(Row& row) const {
    const auto term = [&](Element<V> e) GEMOPS_LAMBDA {
      return IfThenElse(IsZero(e.x), Splat<V>(0),
                        counts ? Splat<V>(1) : Abs(e.x));
    };
    const V norm =
        sums ? row.template Reduce<Total>(term) : SignedExtreme(row, order);
    if (row.writes_partials()) return row.WritePartial(norm, norm, norm, norm);
    row.Write(out, Abs(norm));
  }

  Array out;
  double order;
  bool counts = order == 0;
  bool sums = order == 0 || order == 1;
};

struct MergeMagnitudes {
  template <class TaskGroup>
  GEMOPS_ROW_INLINE void Run(TaskGroup& group, int64_t statistic) const {
    const auto at = [&](int64_t i) GEMOPS_LAMBDA {
      return pieces.At(statistic, i).values[0];
    };
    group.StoreOnce(
        to.out, statistic,
        Abs(to.sums ? group.template Reduce<Total>(pieces.OfEach(), at)
                    : group.template Reduce<Maximum>(pieces.OfEach(), at)));
  }

  Pieces pieces;
  Magnitudes to;
};

// Any other norm. Elements are divided by the magnitude that counts most, so
// that their powers stay in range. A task group always takes the root, since it
// computes in float64.
struct Powers {
  static constexpr row::RowRules kRules = {
      .passes = 2, .in_pieces = true, .lists = true, .hot = false};

  template <class Row, class V = typename Row::V>
  GEMOPS_ROW_INLINE void Run(Row& row) const {
    const V unit = SignedExtreme(row, order);
    const V total = row.template Reduce<Total>([&](Element<V> e) GEMOPS_LAMBDA {
      return ExpOfNonPositive(
          Mul(Logarithm(Abs(Div(e.x, unit))), Splat<V>(order)));
    });
    row.WritePartial(unit, total, unit, unit);
  }

  Array out;
  double order;
};

struct MergePowers {
  template <class TaskGroup>
  GEMOPS_ROW_INLINE void Run(TaskGroup& group, int64_t statistic) const {
    const double unit = group.template Reduce<Maximum>(
        pieces.OfEach(), [&](int64_t i) GEMOPS_LAMBDA {
          return pieces.At(statistic, i).values[0];
        });
    const double total = group.template Reduce<Total>(
        pieces.OfEach(), [&](int64_t i) GEMOPS_LAMBDA {
          // A piece whose unit is 0 or infinite has no total.
          const Pieces::Piece piece = pieces.At(statistic, i);
          if (!(piece.values[1] > 0)) return 0.0;
          return piece.values[1] * std::pow(piece.values[0] / unit, to.order);
        });
    const bool has_total = unit != 0 && IsBounded(unit);
    group.StoreOnce(
        to.out, statistic,
        Abs(unit) * (has_total ? std::pow(total, 1 / to.order) : 1));
  }

  Pieces pieces;
  Powers to;
};

using OpGroup = Programs<Length, MergeLengths, Magnitudes, MergeMagnitudes,
                         Powers, MergePowers>;
