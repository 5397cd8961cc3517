#include "tests/reduce/reduction_suite.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <iterator>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/support/generate.h"

namespace gemops::test {

bool ReductionSuite::Accepts(DimSpan sizes, DimSpan dims) const {
  if (row().arity == Reduction::kOneDim && dims.size() != 1) return false;
  if (row().has_identity || CountOf(sizes) > 0) return true;
  if (row().arity == Reduction::kNoDim || dims.empty()) return false;
  return std::ranges::all_of(dims, [&](int64_t dim) {
    return sizes[dim < 0 ? dim + std::ssize(sizes) : dim] > 0;
  });
}

void ReductionSuite::Check(const Array& input, DimSpan dims,
                           Arrangement out) const {
  if (input.dtype() == kBool && !row().takes_bool) return;
  if (Accepts(input.sizes(), dims)) {
    ExpectMatch(row().call(input, dims, /*keepdim=*/false), out);
  }
}

namespace {

// Wild values make nearly every long reduction NaN, which would hide the rest.
Mix TameMix(int64_t turn) {
  return turn % 2 == 0 ? Mix::kSmall : Mix::kOrdinary;
}

struct Regime {
  Dims sizes;
  Dims dims;
  Arrangement arrangement = kRowMajor;
};

TEST_P(ReductionSuite, EveryRowAndColumnLength) {
  Generator random(1);
  for (const DType dtype : kAllDTypes) {
    for (const int64_t length : EdgeLengths()) {
      const Arrangement shifted = {.offset = random.Between(0, 1) * length % 5};
      const int64_t others = length < 1000 ? 9 : 2;
      const Array wide = random.Data(dtype, Arrange({others, length}, shifted),
                                     TameMix(random.Between(0, 1)));
      Check(wide, {1});
      if (row().arity == Reduction::kNoDim) continue;
      Check(wide.Alias(Arrange({length, others}, shifted)), {0});
      if (length < 5000) Check(wide, {0});
    }
  }
}

TEST_P(ReductionSuite, SmallRegimes) {
  const std::vector<Regime> regimes = {
      {{1, 1}, {0}},
      {{300, 1}, {1}},
      {{1, 300}, {0}},
      {{1000, 2}, {1}},
      {{700, 4}, {1}},
      {{500, 8}, {1}},
      {{300, 16}, {1}, kMisaligned},
      {{130, 64}, {1}},
      {{600, 8}, {0}},
      {{600, 16}, {0}},
      {{270, 64}, {0}},
      {{270, 64}, {0}, kMisaligned},
      {{67, 130}, {0}, kTransposed},
      {{67, 130}, {1}, kTransposed},
      {{67, 130}, {0}, kStepped},
      {{67, 130}, {1}, kStepped},
      {{67, 128}, {0}, {.padding = 16}},
      {{67, 128}, {1}, {.padding = 16}},
      {{67, 130}, {}, kPadded},
      {{7, 300, 3}, {1}},
      {{7, 33, 32}, {1}},
      {{90, 3, 17}, {1}, kPadded},
      {{11, 13, 37}, {0, 2}},
      {{11, 13, 37}, {0, 1}, kPadded},
      {{11, 13, 37}, {1, 2}, kPadded},
      {{5, 6, 7, 8}, {0, 2}},
      {{5, 6, 7, 8}, {3, 1}},
      {{4, 24, 7, 7}, {2, 3}, kChannelsLast},
      {{4, 24, 7, 7}, {0, 2, 3}, kChannelsLast},
      {{4, 24, 7, 7}, {1}, kChannelsLast},
  };
  Generator random(2);
  for (const Regime& regime : regimes) {
    const Layout layout = Arrange(regime.sizes, regime.arrangement);
    for (const DType dtype : kAllDTypes) {
      Check(random.Data(dtype, layout, Mix::kSmall), regime.dims, kStepped);
      Check(random.Data(dtype, layout, Mix::kOrdinary), regime.dims);
      Check(random.Data(dtype, layout, Mix::kWild), regime.dims, kTransposed);
    }
  }
}

// Big enough to be split among threads or blocks, and merged again.
TEST_P(ReductionSuite, BigRegimes) {
  const std::vector<Regime> regimes = {
      {{2100003}, {0}},           {{1100003}, {0}, kMisaligned},
      {{400001}, {0}, kStepped},  {{3, 350001}, {1}},
      {{70, 16384}, {1}},         {{1030, 1024}, {1}},
      {{9001, 100}, {1}},         {{130001, 5}, {1}},
      {{400001, 2}, {0}},         {{300001, 3}, {0}, kMisaligned},
      {{150001, 5}, {0}},         {{60001, 12}, {0}, kPadded},
      {{20001, 48}, {0}},         {{1030, 1024}, {0}},
      {{1030, 1001}, {0}},        {{6, 131072}, {0}},
      {{5, 40001, 3}, {1}},       {{20, 300, 160}, {1}},
      {{40, 30, 700}, {0, 2}},    {{70001, 3, 4}, {0, 2}},
      {{50, 9, 60, 33}, {0, 2}},  {{1001, 1001}, {}, kPadded},
      {{200001, 3}, {}, kPadded},
  };
  Generator random(3);
  int turn = 0;
  for (const Regime& regime : regimes) {
    if (!Accepts(regime.sizes, regime.dims)) continue;
    // Without a dim, all dense shapes are alike.
    if (row().arity == Reduction::kNoDim && regime.sizes.size() > 1 &&
        regime.arrangement.padding == 0) {
      continue;
    }
    const Layout layout = Arrange(regime.sizes, regime.arrangement);
    for (const DType dtype : SomeDTypes(++turn)) {
      Check(random.Data(dtype, layout, TameMix(random.Between(0, 1))),
            regime.dims);
    }
  }
}

// Random data seldom puts the deciding element in a head, a tail or a seam.
TEST_P(ReductionSuite, OneElementDecides) {
  Generator random(4);
  for (const int64_t length : {37, 1000, 70001, 300007}) {
    const std::vector<DType> dtypes =
        length <= 1000 ? std::vector(kAllDTypes.begin(), kAllDTypes.end())
                       : SomeDTypes(static_cast<int>(length % 12));
    for (const DType dtype : dtypes) {
      for (const int64_t position :
           {int64_t{0}, int64_t{16}, length / 2, length - 9, length - 1,
            random.Between(0, length - 1)}) {
        SCOPED_TRACE(absl::StrCat("at ", position));
        const Array input =
            Full(dtype, {length + 1}, 0)
                .Alias(Arrange({length}, {.offset = position % 2}));
        input.Set({position}, 100);
        Check(input, {0});
        // For the ops that look for the least, or for a zero.
        input.Fill([&](int64_t i) { return i != position; });
        Check(input, {0});
      }
    }
  }
}

// Counters in narrow lanes must be widened before they wrap.
TEST_P(ReductionSuite, LongRunsOfOneValue) {
  for (const DType dtype : {kBool, kInt8, kInt16, kFloat16}) {
    Check(Full(dtype, {2200000}, 1), {0});
    Check(Full(dtype, {66000, 32}, 1), {0});
  }
}

TEST_P(ReductionSuite, ExpandedInput) {
  Generator random(5);
  for (const DType dtype : kAllDTypes) {
    for (const Dims& strides :
         {Dims{0, 1}, Dims{1, 0}, Dims{0, 0}, Dims{1, 1}}) {
      const Array input = random.Data(dtype, {{70, 130}, strides}, Mix::kSmall);
      for (const Dims& dims : {Dims{0}, Dims{1}, Dims{}}) Check(input, dims);
    }
  }
}

TEST_P(ReductionSuite, ExpandedAroundALongDim) {
  Generator random(5);
  for (const DType dtype : SomeDTypes(0)) {
    const Array input =
        random.Data(dtype, {{3, 70001, 5}, {0, 1, 0}}, Mix::kSmall);
    for (const Dims& dims : {Dims{}, Dims{0}, Dims{0, 2}, Dims{1, 2}}) {
      Check(input, dims);
    }
  }
}

TEST_P(ReductionSuite, ManyUnmergeableDims) {
  Generator random(6);
  for (const DType dtype : SomeDTypes(0)) {
    const Array input = random.Data(
        dtype, Arrange({2, 3, 2, 2, 2, 3, 2, 2, 2, 2, 2, 3}, kPadded),
        Mix::kOrdinary);
    for (const Dims& dims :
         {Dims{}, Dims{0}, Dims{5}, Dims{-1}, Dims{0, 2, 4, 6, 8, 10},
          Dims{1, 3, 5, 7, 9, 11}}) {
      Check(input, dims, kPadded);
    }
  }
}

TEST_P(ReductionSuite, RankIsAtMost64) {
  Dims sizes(64, 1);
  sizes[0] = sizes[31] = sizes[32] = sizes[63] = 3;
  const Array input = Iota(kFloat32, Arrange(sizes, kPadded));
  for (const Dims& dims :
       {Dims{}, Dims{63}, Dims{-64}, Dims{32}, Dims{0, 63}}) {
    Check(input, dims);
  }
  ExpectError(row().call(Ones(Dims(65, 1)), {0}, false), kInvalidArgument,
              {"65"});
}

TEST_P(ReductionSuite, EverySpecialValue) {
  for (const DType dtype : kAllDTypes) {
    const std::vector<Number>& values = SpecialValues(dtype);
    for (const Number value : values) Check(Full(dtype, {67}, value), {0});

    const int64_t count = std::ssize(values);
    const Array pairs(dtype, Arrange({count * count, 2}, kTransposed));
    pairs.Fill([&](int64_t i) {
      return values[i % 2 == 0 ? i / 2 / count : i / 2 % count];
    });
    Check(pairs, {1});
  }
}

TEST_P(ReductionSuite, EveryHalfValue) {
  for (const DType dtype : kHalves) {
    const Array all = EveryBitPattern(dtype);
    Check(all.Alias(Arrange({65536, 1})), {1});
    Check(all.Alias(Arrange({2, 32768})), {0});
    Check(all.Alias(Arrange({1024, 64})), {1});
  }
}

TEST_P(ReductionSuite, AnyNonZeroByteIsTrue) {
  Check(UntidyBools({1000}), {0});
  Check(UntidyBools({40, 128}), {0});
  Check(UntidyBools({40, 128}), {1});
  Check(UntidyBools({300, 3}), {1});
}

TEST_P(ReductionSuite, NewResultIsRowMajor) {
  const Array input = Iota(kFloat32, Arrange({2, 3, 4, 5}, kTransposed));
  for (const bool keepdim : {false, true}) {
    const Call call = row().call(input, {1}, keepdim);
    ExpectNewMatch(call, Arrange(call.Expect()[0].sizes).strides);
  }
}

TEST_P(ReductionSuite, RandomCases) {
  constexpr std::array kMixes = {Mix::kSmall, Mix::kOrdinary, Mix::kWild};
  for (int seed = 0; seed < 1200; ++seed) {
    SCOPED_TRACE(absl::StrCat("seed ", seed));
    Generator random(seed);
    const auto rank = static_cast<int>(random.Between(0, 5));
    const Dims sizes = random.Sizes(rank, 20000);
    Dims dims;
    for (int d = rank - 1; d >= 0; --d) {
      if (random.OneIn(2)) dims.push_back(random.OneIn(2) ? d : d - rank);
    }
    if (row().arity == Reduction::kOneDim) {
      dims = {random.Between(-std::max(rank, 1), std::max(rank, 1) - 1)};
    }
    if (!Accepts(sizes, dims)) continue;
    const DType dtype = random.Pick(kAllDTypes);
    if (dtype == kBool && !row().takes_bool) continue;
    const Layout layout = random.InputLayout(sizes);
    const Array input = random.Data(dtype, layout, random.Pick(kMixes));
    const Call call = row().call(input, dims, random.OneIn(2));
    std::vector<Array> outputs;
    for (const reference::Expected& result : call.Expect()) {
      outputs.push_back(Blank(result.dtype, random.OutputLayout(result.sizes)));
    }
    ExpectMatch(call, outputs);
  }
}

}  // namespace
}  // namespace gemops::test
