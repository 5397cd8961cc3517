// The ops that write where indices say.

#include <algorithm>
#include <array>
#include <vector>

#include "tests/index/calls.h"
#include "tests/support/harness.h"

namespace gemops::test {
namespace {

using enum Combine;

constexpr std::array kCombines = {kReplace, kSum, kProduct, kMean, kMax, kMin};

// Values that combine alike in any order, or nearly.
Array TermsFor(Combine combine, Generator& random, DType dtype,
               const Layout& layout) {
  if (combine == kProduct && IsFloating(dtype)) {
    const Array factors(dtype, layout);
    factors.Fill(
        [&](int64_t) { return random.Pick(std::array{1.0, -1.0, 2.0, 0.5}); });
    return factors;
  }
  const bool adds = combine == kSum || combine == kMean;
  return random.Data(dtype, layout,
                     adds && IsFloating(dtype) ? Mix::kOrdinary : Mix::kWild);
}

class ScatterTest : public OpTest {};
GEMOPS_ON_ALL_BACKENDS(ScatterTest);

TEST_P(ScatterTest, Literals) {
  const auto ints = [](absl::Span<const Number> values) {
    return Vector(kInt32, values);
  };
  const Array x = ints({1, 2, 3});
  const Array index = Vector(kInt64, {2, 0, 2});
  const Array source = ints({-5, 6, -2});
  const auto reduced = [&](Combine combine, bool include_self) {
    return ScatterReduceOf(x, 0, index, source, combine, include_self);
  };
  ExpectResult(reduced(kReplace, true), ints({6, 2, -2}));
  ExpectResult(reduced(kProduct, true), ints({6, 2, 30}));
  ExpectResult(reduced(kMean, true), ints({3, 2, -2}));
  ExpectResult(reduced(kMean, false), ints({6, 2, -4}));
  ExpectResult(reduced(kMax, false), ints({6, 2, -2}));
  ExpectResult(reduced(kMin, true), ints({1, 2, -5}));
  ExpectResult(ScatterOf(x, 0, index, 9), ints({9, 2, 9}));
  ExpectResult(ScatterAddOf(x, 0, index, source), ints({7, 2, -4}));
  ExpectResult(IndexAddOf(x, 0, index, source, 2), ints({13, 2, -11}));
  ExpectResult(IndexCopyOf(x, 0, index, source), ints({6, 2, -2}));
  ExpectResult(IndexFillOf(x, 0, Vector(kInt64, {-2}), 7), ints({1, 7, 3}));
  ExpectResult(IndexPutOf(x, {index}, {}, ints({1}), true), ints({2, 2, 5}));

  const Array grad = Values(kFloat32, {3, 1}, {1, 2, 4});
  ExpectResult(EmbeddingBackwardOf(grad, index, 3),
               Values(kFloat32, {3, 1}, {2, 0, 5}));
  ExpectResult(EmbeddingBackwardOf(grad, index, 3, 0, /*averages=*/true),
               Values(kFloat32, {3, 1}, {0, 0, 2.5}));
}

TEST_P(ScatterTest, Refusals) {
  const Array x = Ones({2, 3});
  const Array first = Vector(kInt64, {0});
  const Array index = Full(kInt64, {2, 2}, 0);
  ExpectError(ScatterAddOf(x, 1, index, Ones({2, 1})), kInvalidArgument,
              {"[2, 1]", "[2, 2]"});
  ExpectError(ScatterAddOf(x, 1, index, index), kInvalidArgument, {"int64"});
  ExpectError(IndexAddOf(x, 0, first, Ones({1, 2})), kInvalidArgument,
              {"[1, 3]"});
  ExpectError(IndexCopyOf(x, 0, Vector(kInt32, {0}), Ones({1, 3})),
              kInvalidArgument, {"int32"});
  ExpectError(IndexPutOf(x, {first}, {}, Ones({2}), false), kInvalidArgument);
  ExpectError(ScatterOf(Full(kInt8, {1}, 0), 0, first, 300), kInvalidArgument,
              {"300"});
  ExpectError(EmbeddingBackwardOf(x, first, 4), kInvalidArgument, {"[2, 3]"});
  ExpectRefused(ScatterAddOf(x.Clone(), 1, index, x), {x}, {"source"});
}

TEST_P(ScatterTest, HalvesRoundOnce) {
  for (const DType dtype : kHalves) {
    for (const int64_t width : {1, 8}) {
      const Array x = Full(dtype, {2, width}, 0);
      const Array index = Full(kInt64, {8192}, 1);
      const Array ones = Full(dtype, {8192, width}, 1);
      const Array sums(dtype, Arrange({2, width}));
      sums.Fill([&](int64_t i) { return i < width ? 0 : 8192; });
      ExpectResult(IndexAddOf(x, 0, index, ones), sums);
      ExpectResult(EmbeddingBackwardOf(ones, index, 2), sums);
    }
  }
}

TEST_P(ScatterTest, AnyLayout) {
  for (int seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    Generator random(seed);
    const DType dtype = kAllDTypes[seed % kAllDTypes.size()];
    const int rank = static_cast<int>(random.Between(1, 3));
    Dims sizes = random.Sizes(rank, 600);
    const int64_t dim = random.Between(0, rank - 1);
    const int64_t size = sizes[dim] = std::max<int64_t>(sizes[dim], 1);
    Dims dense = sizes;
    const int64_t count = dense[dim] = random.Between(0, 2 * size);
    const auto positions = [&](DimSpan own, int64_t least = 0) {
      return Positions(random, random.InputLayout(own), size, kInt64, least);
    };
    Combine combine = random.Pick(kCombines);
    if (dtype == kBool && combine == kMean) combine = kSum;
    const auto terms = [&](Combine by, DimSpan own) {
      return TermsFor(by, random, dtype, random.InputLayout(own));
    };
    const Array x = TermsFor(kSum, random, dtype, random.OutputLayout(sizes));
    const Array source = terms(kSum, dense);
    std::vector<Call> calls = {
        ScatterOf(x, dim, positions(dense), 1),
        IndexAddOf(x, dim, positions({count}), source, dtype == kBool ? 1 : 3),
        IndexCopyOf(x, dim - rank, positions({count}), source),
        IndexFillOf(x, dim, positions({count}, -size), 1),
        IndexPutOf(x, {positions({count}, -size)}, {dim}, source,
                   random.OneIn(2))};
    if (dim > 0 && sizes[0] > 0) {
      calls.push_back(IndexPutOf(
          x, {Positions(random, Arrange({3, 1}), sizes[0]), positions({count})},
          {0, dim}, terms(kSum, {1}), random.OneIn(2)));
    }
    for (const Call& call : calls) ExpectMatch(call, {x});
    calls.push_back(ScatterReduceOf(terms(combine, sizes), dim,
                                    positions(dense), terms(combine, dense),
                                    combine, random.OneIn(2)));
    if (IsFloating(dtype)) {
      calls.push_back(
          EmbeddingBackwardOf(source, positions(DimSpan(dense).first(rank - 1)),
                              size, 1, random.OneIn(2)));
    }
    for (const Call& call : calls) {
      ExpectMatch(call, random.Pick(kAllArrangements));
    }
    ExpectNewMatch(random.Pick(calls));
  }
}

// Whole numbers add exactly, so atomics give the same.
TEST_P(ScatterTest, InAnyOrder) {
  Generator random(1);
  for (const DType dtype : kAllDTypes) {
    for (const int64_t width : {1, 7, 64, 301}) {
      const auto small = [&](int64_t rows) {
        return random.Data(dtype, Arrange({rows, width}), Mix::kSmall);
      };
      const Array x = small(40);
      ExpectMatch(IndexAddOf(x, 0, Positions(random, Arrange({90}), 40),
                             small(90), 1, Ordering::kNone));
      ExpectMatch(IndexCopyOf(x, 0, Iota(kInt64, Arrange({30}, kFlipped)),
                              small(30), Ordering::kNone));
      for (const Combine combine : {kSum, kProduct, kMax, kMin}) {
        ExpectMatch(ScatterReduceOf(
            x, 0, Positions(random, Arrange({20, width}), 40), small(20),
            combine, random.OneIn(2), Ordering::kNone));
      }
    }
  }
}

// From one write for each place to all writes in one.
TEST_P(ScatterTest, AnyCrowd) {
  Generator random(3);
  for (const int64_t places : {1, 3, 500, 20000}) {
    for (const int64_t width : {1, 12}) {
      for (const DType dtype : {kFloat32, kBFloat16, kInt64}) {
        const int64_t count = 36000 / width;
        const auto terms = [&](int64_t rows) {
          return random.Data(dtype, Arrange({rows, width}), Mix::kSmall);
        };
        const Array x = terms(places / width + 1);
        const Array index = Positions(random, Arrange({count}), x.sizes()[0]);
        const Array source = terms(count);
        ExpectMatch(IndexAddOf(x, 0, index, source));
        ExpectMatch(
            ScatterReduceOf(x, 0, index.Alias({{count, width}, {1, 0}}), source,
                            random.Pick(std::array{kReplace, kMean, kMax})));
      }
    }
  }
}

}  // namespace
}  // namespace gemops::test
