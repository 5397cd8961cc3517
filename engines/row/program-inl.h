// The interface that the row engine's programs are written against. A program
// is a struct whose members are its arguments. An op group is a file of
// programs that ends with `using OpGroup = Programs<...>`.
//
// A row program has `kRules`, and `template <class Row> Run(Row&)`. Its values
// have the type Row::V, and each is the same for all elements of a row. Given a
// function `f` of an Element<V>, a Row has these members:
//
//   Reduce<Merge>(f)     merges all results of `f`, which are values or Pairs
//   Store(f)             writes each result to the output
//   SumKeeping(f)        is Reduce<Total>(f), but may keep each result on chip
//   StoreKept(f, scale)  then writes those results, times `scale`
//   Accumulate(f)        adds Pairs into sums over the rows, one per position
//   count()              is the number of elements
//   All(mask)            is false if `mask` fails for this row, and may be
//                        false if it fails for a row that is computed beside it
//   Read(array)          loads this row's element of an array of V's dtype
//   Write(array, v)      stores it in an array of any float, if not null
//   writes_partials()    says whether to write a partial in place of a result
//   WritePartial(a, b, c, d)   writes that partial
//
// The order in which a reduction combines depends only on the row's length and
// the kind of layout.
//
// A task program has `template <class TaskGroup> Run(TaskGroup&, int64_t
// part)`. Every thread of the group runs it, and they share the iterations of
// its loops. A TaskGroup has these members:
//
//   Reduce<Merge>(count, f)      merges f(i) for each i below `count`
//   ForEach(count, f)            calls f(i) for each
//   Load(array, i)               loads from an array of any float
//   Store(array, i, value)       stores to one, inside a loop
//   StoreOnce(array, i, value)   stores to one, outside a loop
//   Prefetch(array, i)           hints that a load will follow
//   All(holds)                   is as a Row's
//   ReportBadIndex()             reports an index that is out of range
//
// The including file defines GEMOPS_ROW_INLINE for functions and GEMOPS_LAMBDA
// for lambdas.

// clang-format off
#include "gemops/ops/math/numbers-inl.h"
#include "gemops/ops/math/exponential-inl.h"
#include "gemops/ops/math/logarithm-inl.h"
// clang-format on

using row::Array;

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
concept ForRows = requires { Program::kRules; };

struct Total {
  static constexpr double kNeutral = 0;

  template <class V>
  static GEMOPS_ROW_INLINE V Of(V a, V b) {
    return Add(a, b);
  }
};

struct Maximum {
  static constexpr double kNeutral = -std::numeric_limits<double>::infinity();

  template <class V>
  static GEMOPS_ROW_INLINE V Of(V a, V b) {
    return MaxOrNaN(a, b);
  }
};

// Applies a Merge, such as Total, to results of type R: values, or Pairs of
// them.
template <class Merge, class R>
struct Merging {
  static GEMOPS_ROW_INLINE R Neutral() { return Splat<R>(Merge::kNeutral); }
  static GEMOPS_ROW_INLINE R Of(R a, R b) { return Merge::Of(a, b); }

  // Applies `f` to each value in a result.
  template <class Function>
  static GEMOPS_ROW_INLINE R Map(R a, Function f) {
    return f(a);
  }
};

template <class Merge, class V>
struct Merging<Merge, Pair<V>> {
  static GEMOPS_ROW_INLINE Pair<V> Neutral() {
    return {Splat<V>(Merge::kNeutral), Splat<V>(Merge::kNeutral)};
  }
  static GEMOPS_ROW_INLINE Pair<V> Of(Pair<V> a, Pair<V> b) {
    return {Merge::Of(a.first, b.first), Merge::Of(a.second, b.second)};
  }
  template <class Function>
  static GEMOPS_ROW_INLINE Pair<V> Map(Pair<V> a, Function f) {
    return {f(a.first), f(a.second)};
  }
};

template <class V>
GEMOPS_ROW_INLINE auto IsBounded(V a) {
  return Lt(Abs(a), Infinity<V>());
}

// e^a, for an `a` that is not positive.
template <FloatLanes V>
GEMOPS_ROW_INLINE V ExpOfNonPositive(V a) {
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
GEMOPS_ROW_INLINE V ExpForSum(V a) {
  if constexpr (OneLane<V>) {
    return ApproximateExp(a);
  } else {
    return ExpOfNonPositive(a);
  }
}

// Computes (x - middle) * slope. It halves both terms first, since their
// difference may be too large for a float.
template <class V>
class Standardizer {
 public:
  GEMOPS_ROW_INLINE Standardizer(V middle, V slope)
      : half_middle_(Mul(middle, Splat<V>(-0.5))), slope_(Add(slope, slope)) {}

  GEMOPS_ROW_INLINE V operator()(V x) const { return Mul(HalfWay(x), slope_); }
  GEMOPS_ROW_INLINE V Plus(V x, V intercept) const {
    return MulAdd(HalfWay(x), slope_, intercept);
  }

 private:
  GEMOPS_ROW_INLINE V HalfWay(V x) const {
    return MulAdd(x, Splat<V>(0.5), half_middle_);
  }

  V half_middle_;
  V slope_;
};

// A task group's view of the partials that make up each statistic.
struct Pieces {
  struct Piece {
    double values[4];
    double count;
    int64_t row;
  };

  constexpr int64_t OfEach() const {
    return grouping.RowsOfEach() * partials.pieces;
  }
  constexpr double ElementsOfEach() const {
    return static_cast<double>(grouping.RowsOfEach() * partials.length);
  }

  GEMOPS_ROW_INLINE Piece At(int64_t statistic, int64_t i) const {
    const bool is_one_row = grouping.RowsOfEach() == 1;
    const int64_t piece = is_one_row ? i : i % partials.pieces;
    const int64_t row =
        is_one_row ? statistic : grouping.Row(statistic, i / partials.pieces);
    const int64_t rest = partials.length - piece * partials.piece_length;
    const auto count = static_cast<double>(
        rest < partials.piece_length ? rest : partials.piece_length);
    const auto load = [&]<class L>(L) GEMOPS_LAMBDA -> Piece {
      const auto [v] = reinterpret_cast<const row::RowPartial<L>*>(
          partials.array.data)[row * partials.pieces + piece];
      return {{v[0], v[1], v[2], v[3]}, count, row};
    };
    return partials.array.dtype == DType::kFloat32 ? load(0.0F) : load(0.0);
  }

  row::Partials partials;
  row::Grouping grouping;
};
