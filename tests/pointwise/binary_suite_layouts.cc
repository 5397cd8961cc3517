// BinarySuite: shapes, strides and aliasing.

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/pointwise/binary_suite.h"
#include "tests/support/generate.h"

namespace gemops::test {
namespace {

struct Regime {
  Layout a;
  Layout b;
  Arrangement out = kRowMajor;
};

// The ways that two operands and a result of [rows, columns] can lie.
std::vector<Regime> MatrixRegimes(int64_t rows, int64_t columns) {
  const auto matrix = [&](Arrangement arrangement) {
    return Arrange({rows, columns}, arrangement);
  };
  const Layout dense = matrix(kRowMajor);
  return {
      {dense, dense},
      {dense, Arrange({columns})},
      {dense, Arrange({rows, 1})},
      {Arrange({rows, 1}), Arrange({1, columns})},
      {dense, matrix(kTransposed)},
      {matrix(kTransposed), matrix(kTransposed)},
      {matrix(kMisaligned), matrix({.offset = 3}), {.offset = 2}},
      {matrix(kStepped), matrix(kPadded), kPadded},
      {dense, Arrange({})},
      {matrix(kTransposed), dense},
      {matrix(kTransposed), matrix(kTransposed), kTransposed},
      {matrix(kTransposed), Arrange({columns}), kTransposed},
      {dense, dense, kTransposed},
      {dense, dense, kStepped},
      {matrix({.padding = 16}), Arrange({columns}, kMisaligned)},
      {Arrange({columns}, kStepped), dense},
      {Arrange({rows, 1}, kStepped), dense},
      {Arrange({1, 1}), dense},
      {dense, {{rows, columns}, {0, 0}}},
      {matrix(kFlipped), dense},
      {matrix(kFlipped), matrix(kFlipped), kFlipped},
      {matrix({.order = Arrangement::kFirstFastest, .flipped = true}),
       Arrange({columns}, kFlipped)},
  };
}

TEST_P(BinarySuite, EveryLength) {
  Generator random(1);
  for (const DType dtype : kAllDTypes) {
    for (const int64_t length : EdgeLengths()) {
      const Arrangement shifted = {.offset = random.Between(0, 1) * length % 5};
      const Layout layout = Arrange({length}, shifted);
      const Array a = random.Data(dtype, layout, Mix::kOrdinary);
      const Array b = random.Data(dtype, layout, Mix::kOrdinary);
      Check(a, b, shifted);
      if (length < 5000) Check(a, random.Value(dtype, Mix::kOrdinary), shifted);
    }
  }
}

// Around one vector, and with a few elements left after the last whole tile.
TEST_P(BinarySuite, RowsWithGaps) {
  Generator random(8);
  for (const DType dtype : {kInt32, kInt64, kFloat32, kFloat64}) {
    for (const int64_t length : {15, 16, 17, 47, 2053, 22001}) {
      const Array a = random.Data(dtype, {{length}, {3}}, Mix::kWild);
      const Array b = random.Data(dtype, {{length}, {2}}, Mix::kOrdinary);
      Check(a, b);
      Check(a, random.Value(dtype, Mix::kOrdinary));
      Check(random.Data(kInt8, Arrange({length}), Mix::kOrdinary), b, kStepped);
    }
  }
}

TEST_P(BinarySuite, SmallMatrices) {
  Generator random(2);
  int turn = 0;
  for (const Dims& sizes : {Dims{67, 131}, Dims{64, 128}, Dims{301, 3},
                            Dims{2, 1030}, Dims{130, 16}}) {
    for (const Regime& regime : MatrixRegimes(sizes[0], sizes[1])) {
      for (const DType dtype : SomeDTypes(++turn)) {
        const Array a = random.Data(dtype, regime.a, Mix::kWild);
        Check(a, random.Data(dtype, regime.b, Mix::kWild), regime.out);
      }
    }
  }
}

// Big enough to be split among threads.
TEST_P(BinarySuite, BigMatrices) {
  constexpr int kMainRegimes = 8;
  Generator random(3);
  int turn = 0;
  for (const Dims& sizes : {Dims{520, 1024}, Dims{3, 100003}, Dims{60001, 5}}) {
    const std::vector<Regime> regimes = MatrixRegimes(sizes[0], sizes[1]);
    for (int i = 0; i < kMainRegimes; ++i, ++turn) {
      const DType dtype = SomeDTypes(turn / 3)[(turn + turn / 8) % 4];
      const Array a = random.Data(dtype, regimes[i].a, Mix::kOrdinary);
      Check(a, random.Data(dtype, regimes[i].b, Mix::kOrdinary),
            regimes[i].out);
    }
  }
}

TEST_P(BinarySuite, BatchesOfMatrices) {
  const Dims sizes = {3, 40, 9, 35};
  const std::vector<Regime> regimes = {
      {Arrange(sizes), Arrange({40, 1, 1})},
      {Arrange(sizes), Arrange({3, 1, 1, 35})},
      {Arrange(sizes, kChannelsLast), Arrange({40, 1, 1}), kChannelsLast},
      {Arrange(sizes, kChannelsLast), Arrange(sizes)},
      {Arrange(sizes, kTransposed), Arrange(sizes, kChannelsLast)},
      {Arrange({3, 1, 9, 1}), Arrange({40, 1, 35})},
  };
  Generator random(4);
  int turn = 0;
  for (const Regime& regime : regimes) {
    for (const DType dtype : SomeDTypes(++turn)) {
      const Array a = random.Data(dtype, regime.a, Mix::kOrdinary);
      Check(a, random.Data(dtype, regime.b, Mix::kOrdinary), regime.out);
    }
  }
}

TEST_P(BinarySuite, ManyUnmergeableDims) {
  const Dims sizes = {2, 3, 2, 2, 2, 3, 2, 2, 2, 2, 2, 3};
  Generator random(5);
  for (const DType dtype : SomeDTypes(0)) {
    const Array a = random.Data(dtype, Arrange(sizes, kPadded), Mix::kOrdinary);
    Check(a, random.Data(dtype, Arrange(sizes, kTransposed), Mix::kOrdinary));
    Check(a,
          random.Data(dtype, Arrange({3, 1, 2, 1, 3, 1, 2, 1, 2, 1, 3}),
                      Mix::kOrdinary),
          kPadded);
  }
}

TEST_P(BinarySuite, RankIsAtMost64) {
  Dims sizes(64, 1);
  sizes[0] = sizes[31] = sizes[32] = sizes[63] = 3;
  Check(Iota(kFloat32, Arrange(sizes, kPadded)),
        Iota(kFloat32, Arrange(sizes, kTransposed)));
  ExpectError(row()(Ones(Dims(65, 1)), 2), kInvalidArgument, {"65"});
}

TEST_P(BinarySuite, EmptyOperands) {
  ExpectNewMatch(row()(Ones({0}), Ones({0})));
  ExpectNewMatch(row()(Ones({2, 0, 3}), Ones({1, 3})));
  ExpectNewMatch(row()(Ones({4, 1}), Ones({0})));
  ExpectMatch(row()(Full(kInt32, {0, 3}, 1), 0));
  ExpectMatch(row()(Full(kInt32, {0, 3}, 1), Full(kInt32, {3}, 0)));
}

TEST_P(BinarySuite, RefusesShapesThatDoNotBroadcast) {
  ExpectError(row()(Ones({2, 3}), Ones({2, 4})), kInvalidArgument,
              {"[2, 3]", "[2, 4]"});
  ExpectError(row()(Ones({3}), Ones({0})), kInvalidArgument, {"[3]", "[0]"});
}

TEST_P(BinarySuite, OutDoesNotBroadcast) {
  for (const Dims& sizes : {Dims{0}, Dims{1}, Dims{1, 3}, Dims{2, 3}}) {
    ExpectRefused(row()(Ones({3}), Ones({3})),
                  {Blank(kFloat32, Arrange(sizes))}, {"[3]", Format(sizes)});
  }
  ExpectRefused(row()(7, 2), {Blank(kFloat32, Arrange({3}))}, {"[3]"});
  const Array narrow = Ones({2, 1});
  ExpectRefused(row()(narrow, Ones({2, 3})), {narrow});
}

TEST_P(BinarySuite, NewResultFollowsTheOperandsStrides) {
  const Array dense = Iota(kFloat32, Arrange({3, 4}));
  const Array transposed = Iota(kFloat32, Arrange({3, 4}, kTransposed));
  ExpectNewMatch(row()(dense, transposed), Dims{4, 1});
  ExpectNewMatch(row()(transposed, dense), Dims{1, 3});
  ExpectNewMatch(row()(transposed, 2), Dims{1, 3});
  ExpectNewMatch(row()(2, transposed), Dims{1, 3});
  ExpectNewMatch(row()(Ones({4}), transposed), Dims{1, 3});
  ExpectNewMatch(row()(Iota(kFloat32, {{3, 4}, {0, 0}}), transposed),
                 Dims{1, 3});
  ExpectNewMatch(row()(Ones({3, 1}), Ones({4})), Dims{4, 1});
  ExpectNewMatch(row()(Iota(kFloat32, {{3, 4}, {2, 20}}), 2), Dims{1, 3});
  ExpectNewMatch(row()(Iota(kFloat32, Arrange({2, 3, 4, 5}, kChannelsLast)),
                       Ones({3, 1, 1})),
                 Dims{60, 1, 15, 3});
}

TEST_P(BinarySuite, InPlace) {
  Generator random(6);
  for (const DType dtype : kAllDTypes) {
    // A tail redone by an overlapping vector would be computed twice.
    for (const Layout& layout :
         {Arrange({5}), Arrange({1003}, kMisaligned),
          Arrange({37, 67}, kTransposed), Arrange({37, 67}, kPadded),
          Arrange({301}, kStepped), Arrange({150001})}) {
      const Array x = random.Data(dtype, layout, Mix::kOrdinary);
      if (row().ResultType(x, x) != dtype) continue;
      const Array other =
          random.Data(dtype, Arrange(layout.sizes), Mix::kOrdinary);
      CheckInto(x, other, x);
      if (CountOf(layout.sizes) > 5000) continue;
      if (dtype != kBool) CheckInto(x, 3, x);  // An int result fits no bool.
      CheckInto(other, x, x);
      CheckInto(x, x, x);
    }
  }
}

TEST_P(BinarySuite, InPlaceWithAWiderOperand) {
  Generator random(7);
  const Array x = random.Data(kFloat16, Arrange({3001}), Mix::kOrdinary);
  CheckInto(x, random.Data(kFloat64, Arrange({3001}), Mix::kOrdinary), x);
}

TEST_P(BinarySuite, AcceptsInterleavedViews) {
  const Array memory = Iota(kFloat32, Arrange({4000}));
  const std::vector<std::array<Layout, 2>> disjoint = {
      {Layout{{1000}, {2}, 0}, Layout{{1000}, {2}, 1}},
      {Layout{{1000}, {1}, 0}, Layout{{1000}, {1}, 1000}},
      {Layout{{40, 50}, {100, 1}, 0}, Layout{{40, 50}, {100, 1}, 50}},
      {Layout{{500}, {4}, 0}, Layout{{500}, {6}, 1}},
      {Layout{{2}, {3}, 0}, Layout{{2}, {1}, 1}},
  };
  for (const auto& [in, out] : disjoint) {
    CheckInto(memory.Alias(in), 3, memory.Alias(out));
    CheckInto(3, memory.Alias(out), memory.Alias(in));
  }
  // Its strides do not nest, yet no two elements meet.
  CheckInto(Iota(kFloat32, Arrange({3, 2})), 3,
            Blank(kFloat32, {{3, 2}, {2, 3}}));
}

TEST_P(BinarySuite, RefusesPartialOverlap) {
  const Array memory = Iota(kFloat32, Arrange({100}));
  const std::vector<std::array<Layout, 2>> overlapping = {
      {Layout{{9}, {1}, 0}, Layout{{9}, {1}, 1}},
      {Layout{{9}, {1}, 8}, Layout{{9}, {1}, 0}},
      {Layout{{9}, {2}, 0}, Layout{{9}, {1}, 0}},
      {Layout{{9}, {4}, 0}, Layout{{9}, {6}, 2}},
      {Layout{{4, 4}, {1, 4}}, Layout{{4, 4}, {4, 1}}},
      {Layout{{2, 1}, {2, 1}}, Layout{{2, 2}, {2, 1}}},
      {Layout{{}, {}, 3}, Layout{{9}, {1}}},
  };
  for (const auto& [in, out] : overlapping) {
    const Array x = memory.Alias(out);
    ExpectRefused(row()(x, memory.Alias(in)), {x}, {"overlap"});
    ExpectRefused(row()(memory.Alias(in), Ones(out.sizes)), {x}, {"overlap"});
  }
  ExpectRefused(row()(memory.Alias(Arrange({9})), 2),
                {memory.Alias(kFloat64, Arrange({9}))}, {"overlap"});
}

// An operand that broadcasts to `sizes`.
Argument RandomOperand(Generator& random, DType dtype, Dims sizes) {
  if (random.OneIn(8)) return random.Value(dtype, Mix::kWild);
  if (random.OneIn(16)) return OnHost(random.Data(dtype, {}, Mix::kWild));
  if (random.OneIn(3)) {
    sizes.erase(sizes.begin(),
                sizes.begin() + random.Between(0, std::ssize(sizes)) / 2);
    for (int64_t& size : sizes) size = random.OneIn(2) ? 1 : size;
  }
  return random.Data(dtype, random.InputLayout(sizes), Mix::kWild);
}

TEST_P(BinarySuite, RandomCases) {
  for (int seed = 0; seed < 1200; ++seed) {
    SCOPED_TRACE(absl::StrCat("seed ", seed));
    Generator random(seed);
    const Dims sizes =
        random.Sizes(static_cast<int>(random.Between(0, 5)), 6000);
    const DType dtype = random.Pick(kAllDTypes);
    const Argument a = RandomOperand(random, dtype, sizes);
    const Argument b = RandomOperand(
        random, random.OneIn(3) ? random.Pick(kAllDTypes) : dtype, sizes);
    const std::optional<Call> call = ValidCall(a, b);
    if (!call.has_value()) continue;
    if (random.OneIn(5)) {
      ExpectNewMatch(*call);
      continue;
    }
    const reference::Expected result = call->Expect()[0];
    const DType other = random.Pick(kAllDTypes);
    const bool casts = random.OneIn(3) && reference::KindOf(other) >=
                                              reference::KindOf(result.dtype);
    ExpectMatch(*call, {Blank(casts ? other : result.dtype,
                              random.OutputLayout(result.sizes))});
  }
}

}  // namespace
}  // namespace gemops::test
