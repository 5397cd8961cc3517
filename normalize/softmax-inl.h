// Softmax and its logarithm. A backward program's x is the forward's result,
// and its y the gradient.

template <class Row, class V = typename Row::V>
GEMOPS_ROW_INLINE V MaxOf(Row& row) {
  return row.template Reduce<Maximum>([](Element<V> e)
                                          GEMOPS_LAMBDA { return e.x; });
}

struct Softmax {
  static constexpr row::RowRules kRules = {
      .passes = 3, .stores = true, .keeps = true, .widens = true};

  template <class Row, class V = typename Row::V>
  GEMOPS_ROW_INLINE void Run(Row& row) const {
    const V maximum = MaxOf(row);
    const auto share = [&](Element<V> e) GEMOPS_LAMBDA {
      return ExpOfNonPositive(Sub(e.x, maximum));
    };
    row.StoreKept(share, Div(Splat<V>(1), row.SumKeeping(share)));
  }
};

struct LogSoftmax {
  static constexpr row::RowRules kRules = {
      .passes = 3, .stores = true, .widens = true};

  template <class Row, class V = typename Row::V>
  GEMOPS_ROW_INLINE void Run(Row& row) const {
    const V maximum = MaxOf(row);
    const V excess =
        Logarithm(row.template Reduce<Total>([&](Element<V> e) GEMOPS_LAMBDA {
          return ExpForSum(Sub(e.x, maximum));
        }));
    // If the maximum and the excess were added first, a large maximum would
    // round the excess away.
    row.Store([&](Element<V> e)
                  GEMOPS_LAMBDA { return Sub(Sub(e.x, maximum), excess); });
  }
};

constexpr row::RowRules kBackward = {
    .inputs = 2, .passes = 2, .stores = true, .narrows = true};

struct SoftmaxBackward {
  static constexpr row::RowRules kRules = kBackward;

  template <class Row, class V = typename Row::V>
  GEMOPS_ROW_INLINE void Run(Row& row) const {
    const V mean = row.template Reduce<Total>(
        [](Element<V> e) GEMOPS_LAMBDA { return Mul(e.x, e.y); });
    row.Store([&](Element<V> e)
                  GEMOPS_LAMBDA { return Mul(e.x, Sub(e.y, mean)); });
  }
};

struct LogSoftmaxBackward {
  static constexpr row::RowRules kRules = kBackward;

  template <class Row, class V = typename Row::V>
  GEMOPS_ROW_INLINE void Run(Row& row) const {
    const V total = row.template Reduce<Total>(
        [](Element<V> e) GEMOPS_LAMBDA { return e.y; });
    row.Store([&](Element<V> e) GEMOPS_LAMBDA {
      return MulAdd(QuickExponential(e.x), Neg(total), e.y);
    });
  }
};

using OpGroup =
    Programs<Softmax, LogSoftmax, SoftmaxBackward, LogSoftmaxBackward>;
