// The least element is minus the greatest of their negatives.
struct Range {
  static constexpr line::Rules kRules = {.in_pieces = true, .lists = true};

  template <class Line, class V = typename Line::V>
  GEMOPS_LINE void Run(Line& line) const {
    const Pair<V> peaks = line.template Fold<Peak>(
        [](Element<V> e) GEMOPS_EACH -> Pair<V> { return {e.x, Neg(e.x)}; });
    if (line.leaves()) {
      return line.Leave(peaks.first, peaks.second, peaks.first, peaks.first);
    }
    line.Write(greatest, peaks.first);
    line.Write(least, Neg(peaks.second));
  }

  Array least;
  Array greatest;
};

struct MergeRanges {
  template <class Team>
  GEMOPS_LINE void Run(Team& team, int64_t statistic) const {
    const Pair<double> peaks = team.template Fold<Peak>(
        pieces.OfEach(), [&](int64_t i) GEMOPS_EACH -> Pair<double> {
          const Pieces::Piece piece = pieces.At(statistic, i);
          return {piece.values[0], piece.values[1]};
        });
    team.StoreOnce(to.greatest, statistic, peaks.first);
    team.StoreOnce(to.least, statistic, -peaks.second);
  }

  Pieces pieces;
  Range to;
};

using OpGroup = Programs<Range, MergeRanges>;
