#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/reference/number.h"
#include "tests/shape/calls.h"
#include "tests/support/generate.h"
#include "tests/support/harness.h"

namespace gemops::test {
namespace {

using reference::KindOf;

// Inputs of `sizes`, but with each of `lengths` in turn along `dim`.
struct Regime {
  Dims sizes;
  int64_t dim;
  Dims lengths;
  Arrangement in = kRowMajor;
  Arrangement out = kRowMajor;
};

class CatTest : public OpTest {
 protected:
  void Check(const Regime& regime, DType dtype) {
    std::vector<Array> inputs;
    Dims sizes = regime.sizes;
    for (const int64_t length : regime.lengths) {
      sizes[regime.dim] = length;
      inputs.push_back(
          random_.Data(dtype, Arrange(sizes, regime.in), Mix::kOrdinary));
    }
    ExpectMatch(CatOf(inputs, regime.dim), regime.out);
  }

 private:
  Generator random_{1};
};
GEMOPS_ON_ALL_BACKENDS(CatTest);

TEST_P(CatTest, JoinsAlongEachDim) {
  const Array a = Values(kInt64, {2, 2}, {1, 2, 3, 4});
  const Array b = Values(kInt64, {2, 2}, {5, 6, 7, 8});
  ExpectResult(CatOf({a, b}, 0),
               Values(kInt64, {4, 2}, {1, 2, 3, 4, 5, 6, 7, 8}));
  ExpectResult(CatOf({a, b, a}, -1),
               Values(kInt64, {2, 6}, {1, 2, 5, 6, 1, 2, 3, 4, 7, 8, 3, 4}));
}

TEST_P(CatTest, OneInputGivesAContiguousCopy) {
  const Call call = CatOf({Iota(kFloat32, Arrange({3, 4}, kTransposed))});
  ExpectNewMatch(call, Dims{4, 1});
  const StagedCall staged(stream(), CatOf({Ones({3})}));
  EXPECT_NE(staged.Allocate(stream()).value()[0].data(),
            staged.inputs()[0].data());
}

TEST_P(CatTest, PromotesOverAllInputs) {
  ExpectResult(CatOf({Vector(kInt64, {1, 2}), Vector(kFloat32, {0.5})}),
               Vector(kFloat32, {1, 2, 0.5}));
  ExpectResult(CatOf({Vector(kUInt8, {200}), Vector(kBool, {true}),
                      Vector(kInt8, {-3})}),
               Vector(kInt16, {200, 1, -3}));
}

TEST_P(CatTest, SkipsInputsOfShapeZero) {
  ExpectResult(CatOf({Ones({2, 2}), Ones({0})}, 1), Ones({2, 2}));
  ExpectResult(CatOf({Ones({0}), Ones({2, 2})}, 1), Ones({2, 2}));
  ExpectResult(CatOf({Ones({0}), Ones({0})}, 5), Ones({0}));
  ExpectResult(CatOf({Ones({2, 2}), Vector(kFloat64, {})}),
               Full(kFloat64, {2, 2}, 1));
}

TEST_P(CatTest, OtherEmptyInputs) {
  ExpectResult(CatOf({Ones({2, 0}), Ones({2, 3})}, 1), Ones({2, 3}));
  ExpectResult(CatOf({Ones({0, 2}), Ones({0, 3})}, 1), Ones({0, 5}));
}

TEST_P(CatTest, KeepsChannelsLastOnlyIfAllHaveIt) {
  const Array image = Iota(kFloat32, Arrange({2, 3, 4, 5}, kChannelsLast));
  ExpectNewMatch(CatOf({image, image}, 1), Dims{120, 1, 30, 6});
  ExpectNewMatch(CatOf({image, Ones({2, 3, 4, 5})}, 1), Dims{120, 20, 5, 1});
  ExpectNewMatch(CatOf({image, Ones({0})}, 1), Dims{60, 20, 5, 1});
  const Array volume = Iota(kFloat32, Arrange({2, 3, 4, 5, 6}, kChannelsLast));
  ExpectNewMatch(CatOf({volume, volume}, 0), Dims{360, 1, 90, 18, 3});
  const Array signal = Iota(kFloat32, Arrange({2, 3, 4}, kChannelsLast));
  ExpectNewMatch(CatOf({signal, signal}, 0), Dims{12, 4, 1});
}

TEST_P(CatTest, CopiesBitsUnchanged) {
  constexpr int64_t kCount = 65536;
  const Layout layout = Arrange({kCount});
  Generator random(1);
  for (const DType dtype : kAllDTypes) {
    // Among these are signalling NaNs, and bools other than 0 and 1.
    const Array bits(kUInt8, Arrange({kCount * SizeOf(dtype)}));
    bits.Fill([&](int64_t) { return random.Bits(); });
    const Array whole =
        SizeOf(dtype) == 2 ? EveryBitPattern(dtype) : bits.Alias(dtype, layout);
    // Rows of 256, as a dense part, a one-column part, and the rest.
    const Call call = CatOf({whole.Alias({{256, 128}, {256, 1}, 0}),
                             whole.Alias({{256, 1}, {256, 1}, 128}),
                             whole.Alias({{256, 127}, {256, 1}, 129})},
                            1);
    const StagedCall staged(stream(), call, call.BlankOutputs());
    ASSERT_OK(staged.Into(stream()));
    EXPECT_EQ(std::memcmp(staged.Download()[0].view().data(),
                          whole.view().data(), kCount * SizeOf(dtype)),
              0)
        << NameOf(dtype);
  }
}

TEST_P(CatTest, CopiesBitsUnchangedBesideInputsThatConvert) {
  for (const DType dtype : kHalves) {
    const Array bits = EveryBitPattern(dtype);
    const Call call = CatOf({bits, Full(kInt8, {3}, 1)});
    const StagedCall staged(stream(), call, call.BlankOutputs());
    ASSERT_OK(staged.Into(stream()));
    EXPECT_EQ(std::memcmp(staged.Download()[0].view().data(),
                          bits.view().data(), bits.sizes()[0] * SizeOf(dtype)),
              0)
        << NameOf(dtype);
  }
}

TEST_P(CatTest, ConvertsStraightToOut) {
  ExpectWritten(
      CatOf({Vector(kInt64, {Pow2(24) + 1}), Vector(kFloat16, {0.5})}),
      Vector(kFloat64, {Pow2(24) + 1, 0.5}));
  ExpectWritten(CatOf({Vector(kInt32, {300})}), Vector(kUInt8, {44}));
}

TEST_P(CatTest, ConvertsToAnyOutOfNoLowerKind) {
  Generator random(2);
  for (const DType from : kAllDTypes) {
    const Array input = SizeOf(from) == 2 ? EveryBitPattern(from)
                        : from == kBool
                            ? UntidyBools({5003})
                            : random.Data(from, Arrange({5003}), Mix::kWild);
    for (const DType to : kAllDTypes) {
      const Array out = Blank(to, Arrange(input.sizes()));
      if (KindOf(to) >= KindOf(from)) {
        ExpectMatch(CatOf({input}), {out});
      } else {
        ExpectRefused(CatOf({input}), {out}, {std::string(NameOf(to))});
      }
    }
  }
}

TEST_P(CatTest, RoundsToHalvesAtAndAroundEveryTie) {
  for (const DType dtype : kHalves) {
    const Array halves = EveryBitPattern(dtype);
    const Array input(kFloat32, Arrange({65535, 3}));
    input.Fill([&](int64_t i) {
      const double tie = (halves.Get({i / 3}).as<double>() +
                          halves.Get({i / 3 + 1}).as<double>()) /
                         2;
      return tie * (1 + static_cast<double>(i % 3 - 1) * 0x1p-23);
    });
    ExpectMatch(CatOf({input}), {Blank(dtype, Arrange(input.sizes()))});
  }
}

TEST_P(CatTest, EveryRowLength) {
  for (const DType dtype : {kUInt8, kFloat16, kFloat32, kInt64}) {
    for (const int64_t length : EdgeLengths()) {
      Check({{length < 5000 ? 5 : 2, 0}, 1, {length, 16, length}}, dtype);
    }
  }
}

TEST_P(CatTest, SingleColumnsInterleave) {
  Generator generator(7);
  for (const DType dtype : {kUInt8, kBFloat16, kFloat32, kInt64}) {
    for (const int64_t rows : {3, 64, 131, 40001}) {
      std::vector<Array> columns;
      for (int count = 1; count <= 4; ++count) {
        columns.push_back(
            generator.Data(dtype, Arrange({rows, 1}), Mix::kOrdinary));
        ExpectNewMatch(CatOf(columns, 1));
      }
    }
  }
}

TEST_P(CatTest, DozensOfWideInputs) {
  Generator generator(8);
  std::vector<Array> inputs;
  inputs.reserve(24);
  for (int i = 0; i < 24; ++i) {
    inputs.push_back(
        generator.Data(kInt64, Arrange({2, 11000 + i}), Mix::kOrdinary));
  }
  ExpectNewMatch(CatOf(inputs, 1));
}

TEST_P(CatTest, SmallRegimes) {
  const std::vector<Regime> regimes = {
      {{0}, 0, {1000, 1, 3, 4096}},
      {{0}, 0, {1024, 2048}, kMisaligned},
      {{0}, 0, {1024, 2048}, kRowMajor, kMisaligned},
      {{0}, 0, {301, 77}, kStepped, kStepped},
      {{700, 0}, 1, {1, 1}},
      {{700, 0}, 1, {1, 1, 1}},
      {{700, 0}, 1, {2, 3, 5, 0, 1}},
      {{70, 0}, 1, {64, 32, 128}},
      {{70, 0}, 1, {64, 32}, {.padding = 16}, {.padding = 32}},
      {{70, 0}, 1, {64, 32}, kPadded, kPadded},
      {{70, 0}, 1, {67, 131}, kTransposed},
      {{70, 0}, 1, {67, 131}, kRowMajor, kTransposed},
      {{0, 130}, 0, {67, 33}, kTransposed},
      {{0, 130}, 0, {67, 33}, kTransposed, kTransposed},
      {{2, 4, 0, 64}, 2, {37, 1}},
      {{2, 0, 9, 7}, 1, {3, 40}, kChannelsLast, kChannelsLast},
      {{2, 0, 9, 7}, 1, {3, 40}, kChannelsLast},
      {{2, 3, 2, 2, 2, 0, 2, 2, 2, 2, 3}, 5, {2, 3}, kPadded, kTransposed},
  };
  for (const Regime& regime : regimes) {
    for (const DType dtype : kAllDTypes) Check(regime, dtype);
  }
}

// Big enough to be split among threads, within inputs and between them.
TEST_P(CatTest, BigRegimes) {
  const std::vector<Regime> regimes = {
      {{0}, 0, {700001, 3, 400000}},
      {{600, 0}, 1, {1024, 512}},
      {{600, 0}, 1, {1001, 333}, kMisaligned},
      {{150001, 0}, 1, {1, 3}},
      {{2, 0}, 1, {300001, 1}},
      {{600, 0}, 1, {500, 300}, kTransposed},
      {{40, 0}, 1, Dims(300, 33)},
  };
  for (const Regime& regime : regimes) {
    for (const DType dtype : {kUInt8, kFloat32}) Check(regime, dtype);
  }
  Check({{0}, 0, {2500001, 2500000}, kRowMajor, kMisaligned}, kInt64);
}

TEST_P(CatTest, ThousandsOfInputs) {
  const Array numbers = Iota(kInt64, Arrange({4000}));
  std::vector<Array> inputs;
  std::vector<Number> joined;
  for (int64_t i = 0; i < 4000; ++i) {
    inputs.push_back(Full(kInt64, {i % 3}, i));
    joined.insert(joined.end(), i % 3, i);
  }
  const Call call = CatOf(inputs);
  ExpectWritten(call, Vector(kInt64, joined));

  // Columns, every other one strided, that need converting.
  inputs.clear();
  for (int64_t i = 0; i < 3000; ++i) {
    inputs.push_back(numbers.Alias({{5, 1 + i % 2}, {7, 3}, i}));
  }
  ExpectMatch(CatOf(inputs, 1));
  ExpectMatch(CatOf(inputs, 1), {Blank(kFloat32, Arrange({5, 4500}))});
}

TEST_P(CatTest, RankIsAtMost64) {
  Dims sizes(64, 1);
  sizes[0] = sizes[31] = sizes[63] = 3;
  for (const int64_t dim : {0, 32, 63}) {
    Check({sizes, dim, {2, 1}, kPadded}, kFloat32);
  }
  ExpectError(CatOf({Ones(Dims(65, 1))}), kInvalidArgument, {"65"});
}

TEST_P(CatTest, RandomCases) {
  for (int seed = 0; seed < 1200; ++seed) {
    SCOPED_TRACE(absl::StrCat("seed ", seed));
    Generator random(seed);
    const auto rank = static_cast<int>(random.Between(1, 5));
    Dims sizes = random.Sizes(rank, 3000);
    const int64_t dim = random.Between(0, rank - 1);
    const int64_t longest = sizes[dim] + 1;
    const DType usual = random.Pick(kAllDTypes);
    std::vector<Array> inputs;
    for (int64_t left = random.Between(1, 5); left > 0; --left) {
      sizes[dim] = random.Between(0, longest);
      const DType dtype = random.OneIn(6) ? random.Pick(kAllDTypes) : usual;
      const Layout layout =
          random.OneIn(20) ? Arrange({0}) : random.InputLayout(sizes);
      inputs.push_back(random.Data(dtype, layout, Mix::kWild));
    }
    const Call call = CatOf(inputs, random.OneIn(2) ? dim : dim - rank);
    const reference::Expected result = call.Expect()[0];
    if (random.OneIn(4)) {
      ExpectNewMatch(call);
    } else {
      ExpectMatch(call,
                  {Blank(result.dtype, random.OutputLayout(result.sizes))});
    }
  }
}

TEST_P(CatTest, RefusesBadInputs) {
  ExpectError(CatOf({}), kInvalidArgument);
  ExpectError(CatOf({Ones({})}), kInvalidArgument);
  ExpectError(CatOf({Ones({}), Ones({})}), kInvalidArgument);
  ExpectError(CatOf({Ones({2}), Ones({})}), kInvalidArgument);
  ExpectError(CatOf({Ones({2, 3}), Ones({3})}), kInvalidArgument,
              {"[2, 3]", "[3]"});
  ExpectError(CatOf({Ones({2, 3}), Ones({2, 4})}), kInvalidArgument,
              {"[2, 3]", "[2, 4]"});
  ExpectError(CatOf({Ones({2, 3}), Ones({0, 4})}), kInvalidArgument,
              {"[0, 4]"});
}

TEST_P(CatTest, RefusesBadDims) {
  ExpectError(CatOf({Ones({2})}, 1), kOutOfRange, {"dim", "1"});
  ExpectError(CatOf({Ones({0}), Ones({2, 3})}, -3), kOutOfRange, {"dim", "-3"});
}

TEST_P(CatTest, RefusesATotalPastInt64) {
  const Array huge(kUInt8, {{Pow2(62)}, {0}});
  ExpectError(CatOf({huge, huge}), kInvalidArgument);
  ExpectError(CatOf({huge, huge, huge, huge}), kInvalidArgument);
}

TEST_P(CatTest, OutMayInterleaveButNotOverlap) {
  const Array memory = Iota(kFloat32, Arrange({40}));
  const Array even = memory.Alias({{10}, {2}, 0});
  ExpectMatch(CatOf({even, even}), {memory.Alias({{20}, {2}, 1})});
  ExpectRefused(CatOf({even}), {even}, {"overlap"});
  ExpectRefused(CatOf({Ones({2}), even}), {memory.Alias({{12}, {1}, 18})},
                {"overlap"});
}

}  // namespace
}  // namespace gemops::test
