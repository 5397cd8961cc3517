// The least element is minus the greatest of their negatives.
struct Range {
  static constexpr row::RowRules kRules = {.in_pieces = true, .lists = true};

  template <class Row, class V = typename Row::V>
  GEMOPS_ROW_INLINE void Run(Row& row) const {
    const Pair<V> maxima = row.template Reduce<Maximum>(
        [](Element<V> e) GEMOPS_LAMBDA -> Pair<V> { return {e.x, Neg(e.x)}; });
    if (row.writes_partials()) {
      return row.WritePartial(maxima.first, maxima.second, maxima.first,
                              maxima.first);
    }
    row.Write(greatest, maxima.first);
    row.Write(least, Neg(maxima.second));
  }

  Array least;
  Array greatest;
};

struct MergeRanges {
  template <class TaskGroup>
  GEMOPS_ROW_INLINE void Run(TaskGroup& group, int64_t statistic) const {
    const Pair<double> maxima = group.template Reduce<Maximum>(
        pieces.OfEach(), [&](int64_t i) GEMOPS_LAMBDA -> Pair<double> {
          const Pieces::Piece piece = pieces.At(statistic, i);
          return {piece.values[0], piece.values[1]};
        });
    group.StoreOnce(to.greatest, statistic, maxima.first);
    group.StoreOnce(to.least, statistic, -maxima.second);
  }

  Pieces pieces;
  Range to;
};

using OpGroup = Programs<Range, MergeRanges>;
