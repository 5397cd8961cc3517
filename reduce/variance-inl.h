#include "gemops/engines/row/moments-inl.h"

struct Variance {
  static constexpr row::RowRules kRules = {.passes = 2, .in_pieces = true};

  template <class Row, class V = typename Row::V>
  GEMOPS_ROW_INLINE void Run(Row& row) const {
    const Moments<V> moments = MomentsOf<Tiny::kKept>(row);
    if (row.writes_partials()) return WritePartialMoments(row, moments);
    row.Write(out, Of(moments));
    row.Write(mean, moments.Mean());
  }

  template <class V>
  GEMOPS_ROW_INLINE V Of(Moments<V> m) const {
    const V scaled = Div(m.spread, Splat<V>(divisor));
    return Div(takes_root ? Sqrt(scaled) : Div(scaled, m.scale), m.scale);
  }

  double divisor;
  bool takes_root;
  Array out;
  Array mean;
};

struct MergeVariances {
  template <class TaskGroup>
  GEMOPS_ROW_INLINE void Run(TaskGroup& group, int64_t statistic) const {
    const Moments<double> moments =
        MergeMoments<Tiny::kKept>(group, pieces, statistic);
    group.StoreOnce(to.out, statistic, to.Of(moments));
    group.StoreOnce(to.mean, statistic, moments.Mean());
  }

  Pieces pieces;
  Variance to;
};

using OpGroup = Programs<Variance, MergeVariances>;
