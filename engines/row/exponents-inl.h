// Programs that compute log(sum(exp(x))) as `maximum` + `excess`. If there is
// no array for the excess, the array for the maximum gets the sum of the two.

struct SumExponents {
  static constexpr row::RowRules kRules = {.passes = 2, .in_pieces = true};

  template <class Row, class V = typename Row::V>
  GEMOPS_ROW_INLINE void Run(Row& row) const {
    const V top = row.template Reduce<Maximum>(
        [](Element<V> e) GEMOPS_LAMBDA { return e.x; });
    const V sum = row.template Reduce<Total>(
        [&](Element<V> e) GEMOPS_LAMBDA { return ExpForSum(Sub(e.x, top)); });
    // If the maximum is infinite it is the result, so the sum is ignored.
    const V total = IfThenElse(IsBounded(top), sum, Splat<V>(1));
    if (row.writes_partials()) return row.WritePartial(top, total, top, top);
    const V logarithm = Logarithm(total);
    row.Write(maximum, excess.data ? top : Add(top, logarithm));
    row.Write(excess, logarithm);
  }

  Array maximum;
  Array excess = {};
};

struct MergeExponents {
  template <class TaskGroup>
  GEMOPS_ROW_INLINE void Run(TaskGroup& group, int64_t statistic) const {
    const double top = group.template Reduce<Maximum>(
        pieces.OfEach(), [&](int64_t i) GEMOPS_LAMBDA {
          return pieces.At(statistic, i).values[0];
        });
    const double sum = group.template Reduce<Total>(
        pieces.OfEach(), [&](int64_t i) GEMOPS_LAMBDA {
          const Pieces::Piece piece = pieces.At(statistic, i);
          return piece.values[1] * ExpOfNonPositive(piece.values[0] - top);
        });
    const double logarithm = IsBounded(top) ? Logarithm(sum) : 0;
    group.StoreOnce(to.maximum, statistic,
                    to.excess.data ? top : top + logarithm);
    group.StoreOnce(to.excess, statistic, logarithm);
  }

  Pieces pieces;
  SumExponents to;
};
