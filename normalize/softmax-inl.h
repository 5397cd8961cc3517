// Softmax and its logarithm. A backward program's x is the forward's result,
// and its y the gradient.

template <class Line, class V = typename Line::V>
GEMOPS_LINE V PeakOf(Line& line) {
  return line.template Fold<Peak>([](Element<V> e) GEMOPS_EACH { return e.x; });
}

struct Softmax {
  static constexpr line::Rules kRules = {
      .passes = 3, .stores = true, .keeps = true, .widens = true};

  template <class Line, class V = typename Line::V>
  GEMOPS_LINE void Run(Line& line) const {
    const V peak = PeakOf(line);
    const auto share = [&](Element<V> e)
                           GEMOPS_EACH { return Decay(Sub(e.x, peak)); };
    line.StoreKept(share, Div(Splat<V>(1), line.SumKeeping(share)));
  }
};

struct LogSoftmax {
  static constexpr line::Rules kRules = {
      .passes = 3, .stores = true, .widens = true};

  template <class Line, class V = typename Line::V>
  GEMOPS_LINE void Run(Line& line) const {
    const V peak = PeakOf(line);
    const V excess = Logarithm(line.template Fold<Total>(
        [&](Element<V> e) GEMOPS_EACH { return SummedDecay(Sub(e.x, peak)); }));
    // A large peak would swallow the excess, were they added first.
    line.Store([&](Element<V> e)
                   GEMOPS_EACH { return Sub(Sub(e.x, peak), excess); });
  }
};

constexpr line::Rules kBackward = {
    .inputs = 2, .passes = 2, .stores = true, .narrows = true};

struct SoftmaxBackward {
  static constexpr line::Rules kRules = kBackward;

  template <class Line, class V = typename Line::V>
  GEMOPS_LINE void Run(Line& line) const {
    const V mean = line.template Fold<Total>(
        [](Element<V> e) GEMOPS_EACH { return Mul(e.x, e.y); });
    line.Store([&](Element<V> e)
                   GEMOPS_EACH { return Mul(e.x, Sub(e.y, mean)); });
  }
};

struct LogSoftmaxBackward {
  static constexpr line::Rules kRules = kBackward;

  template <class Line, class V = typename Line::V>
  GEMOPS_LINE void Run(Line& line) const {
    const V total =
        line.template Fold<Total>([](Element<V> e) GEMOPS_EACH { return e.y; });
    line.Store([&](Element<V> e) GEMOPS_EACH {
      return MulAdd(QuickExponential(e.x), Neg(total), e.y);
    });
  }
};

using OpGroup =
    Programs<Softmax, LogSoftmax, SoftmaxBackward, LogSoftmaxBackward>;
