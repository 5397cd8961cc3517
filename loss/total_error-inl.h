// The sum of a regression loss over two arrays, in one pass.

// An error of size s costs `curvature` * s² below `knee`, and from there on
// `slope` * (s - `offset`).
struct SumErrors {
  static constexpr row::RowRules kRules = {
      .inputs = 2, .in_pieces = true, .is_flat = true};

  template <class Row, class V = typename Row::V>
  GEMOPS_ROW_INLINE void Run(Row& row) const {
    const V sum = row.template Reduce<Total>([&](Element<V> e) GEMOPS_LAMBDA {
      const V size = Abs(Sub(e.x, e.y));
      return IfThenElse(Lt(size, Splat<V>(knee)),
                        Mul(Mul(Splat<V>(curvature), size), size),
                        Mul(Splat<V>(slope), Sub(size, Splat<V>(offset))));
    });
    row.WritePartial(sum, sum, sum, sum);
  }

  double knee;
  double curvature;
  double slope;
  double offset;
};

struct MergeErrors {
  template <class TaskGroup>
  GEMOPS_ROW_INLINE void Run(TaskGroup& group, int64_t) const {
    const double sum = group.template Reduce<Total>(
        pieces.OfEach(),
        [&](int64_t i) GEMOPS_LAMBDA { return pieces.At(0, i).values[0]; });
    group.StoreOnce(out, 0, sum / divisor);
  }

  Pieces pieces;
  double divisor;
  Array out;
};

using OpGroup = Programs<SumErrors, MergeErrors>;
