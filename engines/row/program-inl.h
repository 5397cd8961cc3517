// What the Line engine's programs are written with. A program is a struct whose
// members are its arguments, and a sheet ends with `using OpGroup =
// Programs<...>`.
//
// A program for lines has `kRules`, and `template <class Line> Run(Line&)`. Its
// values are of type Line::V, and each is the same for all of a line. Given a
// function `f` of an Element<V>, a Line has:
//
//   Fold<Merge>(f)       all results merged, be they values or Pairs
//   Store(f)             writes each result to the output
//   SumKeeping(f)        Fold<Total>(f), and the line may keep each result
//   StoreKept(f, scale)  then writes those, times `scale`
//   Accumulate(f)        adds Pairs into sums over the lines, by position
//   count()              the number of elements
//   All(mask)            false if it fails for this line, or maybe a neighbour
//   Read(array)          this line's number in an array of V's dtype
//   Write(array, v)      sets that in an array of any float, if there is one
//   leaves(), Leave(a, b, c, d)   whether to leave a summary, and doing so
//
// The order of a fold follows from the line's length and the kind of layout.
//
// A program for teams has `template <class Team> Run(Team&, int64_t part)`. All
// of a team's threads run that, and share its loops. A Team has:
//
//   Fold<Merge>(count, f), ForEach(count, f)   with `f` of an index
//   Load(array, i), Store(array, i, value)     of any float
//   StoreOnce(array, i, value)                 outside a loop
//   Foresee(array, i)                          a hint that it will load that
//   All(holds), ReportBadIndex()
//
// The including file defines GEMOPS_LINE for functions and GEMOPS_EACH for
// lambdas.

// clang-format off
#include "gemops/ops/math/numbers-inl.h"
#include "gemops/ops/math/exponential-inl.h"
#include "gemops/ops/math/logarithm-inl.h"
// clang-format on

using line::Array;

template <class V>
struct Element {
  V x;
  V y;  // From the second input.
  V weight;
  V bias;
};

template <class... All>
struct Programs {
  template <class Program>
  static constexpr int IndexOf() {
    constexpr bool kMatches[] = {std::is_same_v<Program, All>...};
    int index = 0;
    while (!kMatches[index]) ++index;
    return index;
  }
};

template <class Program>
concept ForLines = requires { Program::kRules; };

struct Total {
  static constexpr double kNeutral = 0;

  template <class V>
  static GEMOPS_LINE V Of(V a, V b) {
    return Add(a, b);
  }
};

struct Peak {
  static constexpr double kNeutral = -std::numeric_limits<double>::infinity();

  template <class V>
  static GEMOPS_LINE V Of(V a, V b) {
    return MaxOrNaN(a, b);
  }
};

// A Merge, for results of type R.
template <class Merge, class R>
struct Merging {
  static GEMOPS_LINE R Neutral() { return Splat<R>(Merge::kNeutral); }
  static GEMOPS_LINE R Of(R a, R b) { return Merge::Of(a, b); }

  // Applies `f` to each value in a result.
  template <class Function>
  static GEMOPS_LINE R Map(R a, Function f) {
    return f(a);
  }
};

template <class Merge, class V>
struct Merging<Merge, Pair<V>> {
  static GEMOPS_LINE Pair<V> Neutral() {
    return {Splat<V>(Merge::kNeutral), Splat<V>(Merge::kNeutral)};
  }
  static GEMOPS_LINE Pair<V> Of(Pair<V> a, Pair<V> b) {
    return {Merge::Of(a.first, b.first), Merge::Of(a.second, b.second)};
  }
  template <class Function>
  static GEMOPS_LINE Pair<V> Map(Pair<V> a, Function f) {
    return {f(a.first), f(a.second)};
  }
};

template <class V>
GEMOPS_LINE auto IsBounded(V a) {
  return Lt(Abs(a), Infinity<V>());
}

// e^a, for an `a` that is not positive.
template <FloatLanes V>
GEMOPS_LINE V Decay(V a) {
  if constexpr (OneLane<V>) {
    return std::exp(a);
  } else {
    // 2^n may be denormal, but 2^(n + 64) is not.
    const auto vanishes = Lt(a, Splat<V>(kIsFloat32<V> ? -104 : -746));
    const ReducedByLn2<V> reduced(IfThenElse(vanishes, Splat<V>(0), a));
    const V scale = LowBitsAsExponent(Add(reduced.anchored, Splat<V>(64)));
    return Mul(MulAdd(Growth(reduced.r), scale, scale),
               IfThenElse(vanishes, Splat<V>(0), Splat<V>(0x1p-64)));
  }
}

// e^a for a term of a sum that is at least 1, where `a` is not positive. The
// extra error of ApproximateExp grows with -a, where the term is too small to
// affect the sum.
template <FloatLanes V>
GEMOPS_LINE V SummedDecay(V a) {
  if constexpr (OneLane<V>) {
    return ApproximateExp(a);
  } else {
    return Decay(a);
  }
}

// (x - middle) * slope, where the difference may be too large for a float.
template <class V>
class Standardizer {
 public:
  GEMOPS_LINE Standardizer(V middle, V slope)
      : half_middle_(Mul(middle, Splat<V>(-0.5))), slope_(Add(slope, slope)) {}

  GEMOPS_LINE V operator()(V x) const { return Mul(HalfWay(x), slope_); }
  GEMOPS_LINE V Plus(V x, V intercept) const {
    return MulAdd(HalfWay(x), slope_, intercept);
  }

 private:
  GEMOPS_LINE V HalfWay(V x) const {
    return MulAdd(x, Splat<V>(0.5), half_middle_);
  }

  V half_middle_;
  V slope_;
};

// For a team: the summaries that make up each statistic.
struct Pieces {
  struct Piece {
    double values[4];
    double count;
    int64_t line;
  };

  constexpr int64_t OfEach() const {
    return grouping.LinesOfEach() * left.pieces;
  }
  constexpr double ElementsOfEach() const {
    return static_cast<double>(grouping.LinesOfEach() * left.length);
  }

  GEMOPS_LINE Piece At(int64_t statistic, int64_t i) const {
    const bool is_one_line = grouping.LinesOfEach() == 1;
    const int64_t piece = is_one_line ? i : i % left.pieces;
    const int64_t line =
        is_one_line ? statistic : grouping.Line(statistic, i / left.pieces);
    const int64_t rest = left.length - piece * left.piece_length;
    const auto count = static_cast<double>(
        rest < left.piece_length ? rest : left.piece_length);
    const auto load = [&]<class L>(L) GEMOPS_EACH -> Piece {
      const auto [v] = reinterpret_cast<const line::Summary<L>*>(
          left.array.data)[line * left.pieces + piece];
      return {{v[0], v[1], v[2], v[3]}, count, line};
    };
    return left.array.dtype == DType::kFloat32 ? load(0.0F) : load(0.0);
  }

  line::Leftovers left;
  line::Grouping grouping;
};
