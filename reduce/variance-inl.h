#include "gemops/engines/row/moments-inl.h"

struct Variance {
  static constexpr line::Rules kRules = {.passes = 2, .in_pieces = true};

  template <class Line, class V = typename Line::V>
  GEMOPS_LINE void Run(Line& line) const {
    const Moments<V> moments = MomentsOf<Tiny::kKept>(line);
    if (line.leaves()) return LeaveMoments(line, moments);
    line.Write(out, Of(moments));
    line.Write(mean, moments.Mean());
  }

  template <class V>
  GEMOPS_LINE V Of(Moments<V> m) const {
    const V scaled = Div(m.spread, Splat<V>(divisor));
    return Div(takes_root ? Sqrt(scaled) : Div(scaled, m.scale), m.scale);
  }

  double divisor;
  bool takes_root;
  Array out;
  Array mean;
};

struct MergeVariances {
  template <class Team>
  GEMOPS_LINE void Run(Team& team, int64_t statistic) const {
    const Moments<double> moments =
        MergeMoments<Tiny::kKept>(team, pieces, statistic);
    team.StoreOnce(to.out, statistic, to.Of(moments));
    team.StoreOnce(to.mean, statistic, moments.Mean());
  }

  Pieces pieces;
  Variance to;
};

using OpGroup = Programs<Variance, MergeVariances>;
