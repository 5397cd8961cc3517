// Masks, counts, searches and bags.

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "tests/index/calls.h"
#include "tests/support/fakes.h"
#include "tests/support/harness.h"

namespace gemops::test {
namespace {

using enum BagMode;

Array Ints(absl::Span<const Number> values) { return Vector(kInt64, values); }

class SelectionTest : public OpTest {
 protected:
  void Sweep(int rounds, const std::function<void(int)>& round) {
    for (int seed = 0; seed < rounds && !HasFailure(); ++seed) {
      SCOPED_TRACE(seed);
      random_ = Generator(seed);
      round(seed);
    }
  }

  void Check(const Call& call) {
    const reference::Expected result = call.Expect()[0];
    if (random_.OneIn(4)) return ExpectNewMatch(call);
    ExpectMatch(call,
                {Blank(result.dtype, random_.OutputLayout(result.sizes))});
  }

  Array Data(DType dtype, DimSpan sizes, Mix mix) {
    return random_.Data(dtype, random_.InputLayout(sizes), mix);
  }
  DType IndexDType() { return random_.OneIn(2) ? kInt32 : kInt64; }
  DType NumberDType() {
    return random_.Pick(absl::MakeSpan(kAllDTypes).subspan(1));
  }

  Generator random_{1};
};
GEMOPS_ON_ALL_BACKENDS(SelectionTest);

TEST_P(SelectionTest, Literals) {
  const Array x = Values(kFloat32, {2, 2}, {-0.0, kNaN, -kInf, 0});
  const Array mask = Vector(kBool, {false, true});
  ExpectResult(NonzeroOf(x), Values(kInt64, {2, 2}, {0, 1, 1, 0}));
  ExpectNewMatch(NonzeroOf(Ones({1, 3})), Dims{1, 3});
  ExpectResult(MaskedSelectOf(x, mask), Vector(kFloat32, {kNaN, 0}));
  ExpectResult(MaskedScatterOf(x, mask, Vector(kFloat32, {5, 6, 7})),
               Values(kFloat32, {2, 2}, {-0.0, 5, -kInf, 6}));
  ExpectResult(RepeatInterleaveOf(Ints({2, 0, 1})), Ints({0, 0, 2}));
  ExpectResult(BincountOf(Ints({2, 0, 2}), {}, 4), Ints({1, 0, 2, 0}));
  ExpectResult(BincountOf(Ints({1, 1}), Ints({3, 4})),
               Vector(kFloat64, {0, 7}));
  const Array sorted = Vector(kFloat32, {-kInf, 0, 0, kInf});
  ExpectResult(SearchsortedOf(sorted, x), Values(kInt64, {2, 2}, {1, 4, 0, 1}));
  ExpectResult(SearchsortedOf(sorted, x, true, kInt32),
               Values(kInt32, {2, 2}, {3, 4, 1, 3}));
  ExpectResult(IsinOf(x, Vector(kFloat64, {kNaN, 0})),
               Values(kBool, {2, 2}, {1, 0, 0, 1}));
  const Array table = Values(kFloat16, {3, 1}, {-1, -2, -4});
  const auto bags = [&](BagMode mode, int64_t padding) {
    return EmbeddingBagOf(table, Ints({2, 0, 1}), Ints({0, 2, 2}), mode, {},
                          padding);
  };
  ExpectResult(bags(kSum, -1), Values(kFloat16, {3, 1}, {-5, 0, -2}));
  ExpectResult(bags(kMean, 0), Values(kFloat16, {3, 1}, {-4, 0, -2}));
  ExpectResult(bags(kMax, 1), Values(kFloat16, {3, 1}, {-1, 0, 0}));
}

TEST_P(SelectionTest, AnyMask) {
  Sweep(70, [&](int seed) {
    const Dims sizes = seed < 6 ? Dims{1 + seed / 3 * 4, 4095 + seed % 3}
                                : random_.Sizes(seed % 5, 1000);
    const Array x = Data(kAllDTypes[seed % kAllDTypes.size()], sizes,
                         random_.OneIn(2) ? Mix::kWild : Mix::kSmall);
    Dims fewer = sizes;
    for (int64_t& size : fewer) size = random_.OneIn(6) ? 1 : size;
    // Any byte but 0 is true.
    const Layout layout = random_.InputLayout(fewer);
    const Array bytes(kUInt8, layout);
    const int64_t rarity = random_.Pick(Dims{1, 2, 2, 30, 5000});
    bytes.Fill([&](int64_t) {
      return random_.OneIn(rarity) ? random_.Between(1, 255) : 0;
    });
    const Array mask = bytes.Alias(kBool, layout);
    const Array source =
        Data(x.dtype(), {2, CountOf(sizes) / 2 + 1}, Mix::kWild);
    Check(NonzeroOf(random_.OneIn(2) ? x : mask));
    Check(MaskedSelectOf(x, mask));
    Check(MaskedScatterOf(x, mask, source));
    Check(MaskedScatterOf(Data(x.dtype(), fewer, Mix::kWild),
                          Data(kBool, sizes, Mix::kSmall), source));
    const Array own =
        random_.Data(x.dtype(), random_.OutputLayout(sizes), Mix::kWild);
    ExpectMatch(MaskedScatterOf(own, mask, source), {own});
  });
}

TEST_P(SelectionTest, AnyCounts) {
  Sweep(40, [&](int seed) {
    const int64_t count = std::array{0, 1, 33, 700, 9000}[seed % 5];
    const Array repeats = Positions(random_, random_.InputLayout({count}),
                                    count < 40 ? 300 : 3, IndexDType());
    Check(RepeatInterleaveOf(repeats));
    Check(RepeatInterleaveOf(repeats,
                             RepeatInterleaveOf(repeats).Expect()[0].sizes[0]));
    const DType dtype = random_.Pick(kInts);
    const Array x = Positions(
        random_, random_.InputLayout({count}),
        SizeOf(dtype) == 1 ? 100 : random_.Pick(Dims{3, 20000}), dtype);
    Check(BincountOf(x, {}, random_.Between(0, 200)));
    // Whole weights have exact sums in any order.
    if (count == 0) return;
    Check(BincountOf(
        x,
        Data(random_.OneIn(2) ? kFloat32 : NumberDType(), {count}, Mix::kSmall),
        0, static_cast<Ordering>(seed % 3)));
  });
}

TEST_P(SelectionTest, AnySearch) {
  Sweep(80, [&](int seed) {
    const DType dtype = NumberDType();
    const bool mixes = random_.OneIn(3);
    const Mix mix = random_.OneIn(2) ? Mix::kSmall : Mix::kWild;
    const int64_t rows = random_.Between(1, 3);
    const int64_t length = std::array{0, 1, 7, 64, 600}[seed % 5];
    const Dims sizes = random_.OneIn(2) ? Dims{length} : Dims{rows, length};
    const Array values =
        Data(mixes ? NumberDType() : dtype,
             {rows, random_.Between(0, length < 9 ? 600 : 30)}, mix);
    Check(IsinOf(values, Data(dtype, sizes, mix), random_.OneIn(2)));

    // Each row is sorted, and also stored turned round by three places.
    const Array sorted(dtype, random_.OutputLayout(sizes));
    const Array turned(dtype, random_.OutputLayout(sizes));
    const Array sorter(kInt64, random_.OutputLayout(sizes));
    std::vector<Number> all;
    while (std::ssize(all) < CountOf(sizes)) {
      const Number x = reference::Convert(random_.Value(dtype, mix), dtype);
      if (!x.is_nan()) all.push_back(x);
    }
    std::ranges::sort(all, {}, &Number::as<long double>);
    sorted.Fill([&](int64_t i) { return all[i]; });
    sorter.Fill([&](int64_t i) { return (i + 3) % length; });
    turned.Fill([&](int64_t i) {
      return all[i / length * length + (i + 3 * length - 3) % length];
    });
    Check(SearchsortedOf(sorted, values, random_.OneIn(2), IndexDType()));
    Check(SearchsortedOf(turned, values, random_.OneIn(2), kInt64, sorter));
  });
}

TEST_P(SelectionTest, AnyBags) {
  Sweep(45, [&](int seed) {
    const int64_t width = std::array{1, 3, 8, 40, 520}[seed % 5];
    const auto mode = static_cast<BagMode>(seed % 3);
    const Array table =
        Data(random_.Pick(kFloats), {50, width}, Mix::kOrdinary);
    if (mode != kMax) table.Set({7, 0}, kNaN);
    table.Set({8, width - 1}, random_.OneIn(2) ? kInf : -kInf);
    const DType dtype = IndexDType();
    const Array offsets(dtype, random_.OutputLayout({random_.Between(1, 9)}));
    const int64_t longest = width > 40 ? -1 : random_.Between(0, 9);
    int64_t count = 0;
    offsets.Fill([&](int64_t bag) {
      return std::exchange(count,
                           count + (bag == longest ? random_.Between(513, 1200)
                                                   : random_.Between(0, 6)));
    });
    std::optional<Array> factors;
    if (mode == kSum && random_.OneIn(2)) {
      factors = Data(table.dtype(), {count}, Mix::kSmall);
    }
    Check(EmbeddingBagOf(
        table, Positions(random_, random_.InputLayout({count}), 50, dtype),
        offsets, mode, factors, random_.Pick(Dims{-1, 0, 7})));
  });
}

TEST_P(SelectionTest, SumsRepeatBitForBit) {
  const Array keys = Positions(random_, Arrange({70000}), 50);
  const auto data = [&](DimSpan sizes) {
    return random_.Data(kFloat32, Arrange(sizes), Mix::kOrdinary);
  };
  for (const Call& call :
       {BincountOf(keys, data({70000})),
        EmbeddingBagOf(data({50, 8}), keys, Ints({0, 3, 60000}), kSum)}) {
    const StagedCall staged(stream(), call, call.BlankOutputs());
    ASSERT_OK(staged.Into(stream()));
    const Array first = staged.Download()[0];
    for (const int threads : {1, 7}) {
      SplittingExecutor executor(threads);
      const Stream other = NewStream({.executor = &executor});
      staged.ResetOutputs();
      ASSERT_OK(staged.Into(other));
      ASSERT_OK(other.Synchronize());
      EXPECT_OK(CheckSameBytes(first, staged.Download()[0])) << call.op;
    }
  }
}

TEST_P(SelectionTest, Refusals) {
  const Array x = Ones({2, 2});
  const Array mask = Full(kBool, {2, 2}, true);
  const Array pair = Ints({0, 1});
  const Array ints = Full(kInt64, {2, 2}, 1);
  for (const Call& call :
       {MaskedSelectOf(x, x), MaskedSelectOf(Ones({3}), mask),
        MaskedScatterOf(x, mask, ints), RepeatInterleaveOf(ints),
        BincountOf(ints), BincountOf(pair, Ones({3})), BincountOf(pair, {}, -1),
        SearchsortedOf(x, Ones({3, 2})),
        SearchsortedOf(x, x, false, kInt64, pair),
        EmbeddingBagOf(Ones({2}), pair, pair, kSum),
        EmbeddingBagOf(x, pair, pair, kMean, Ones({2})),
        EmbeddingBagOf(x, pair, pair, kSum, Ones({3}))}) {
    ExpectError(call, kInvalidArgument);
  }
  for (const Call& call : {BincountOf(Ones({2})), IsinOf(mask, mask),
                           EmbeddingBagOf(ints, pair, pair, kSum)}) {
    ExpectError(call, kUnimplemented);
  }
  const Array counts = Ints({1, 1});
  for (const Call& call :
       {NonzeroOf(counts), MaskedSelectOf(ints, mask),
        MaskedScatterOf(x.Clone(), mask, x), RepeatInterleaveOf(counts, 2),
        BincountOf(counts), SearchsortedOf(pair, counts), IsinOf(x, x),
        EmbeddingBagOf(x, pair, pair, kSum)}) {
    const reference::Expected result = call.Expect()[0];
    const Array& input = call.inputs[call.op == "masked_scatter" ? 2 : 0];
    ExpectRefused(call, {input.Alias(result.dtype, Arrange(result.sizes))},
                  {"overlap"});
    ExpectRefused(call, {Blank(kInt16, Arrange(result.sizes))}, {"int16"});
  }
}

TEST_P(SelectionTest, BadDataIsReportedAsABadIndexIs) {
  const auto expect_reported = [&](const Call& call, DType dtype,
                                   DimSpan sizes) {
    SCOPED_TRACE(call.ToString());
    const StagedCall staged(stream(), call,
                            {Blank(dtype, Arrange(sizes, kPadded))});
    absl::Status status = staged.Into(stream());
    status.Update(stream().Synchronize());
    EXPECT_TRUE(Fails(status, kOutOfRange));
    EXPECT_OK(staged.VerifyGaps());
  };
  expect_reported(
      MaskedScatterOf(Ones({5000}), ZeroDim(kBool, true), Ones({4999})),
      kFloat32, {5000});
  for (const int64_t size : {2, 4}) {
    expect_reported(RepeatInterleaveOf(Ints({1, 2}), size), kInt64, {size});
  }
  expect_reported(RepeatInterleaveOf(Ints({4, -1}), 3), kInt64, {3});
  expect_reported(RepeatInterleaveOf(Ints({INT64_MAX, INT64_MAX, 5}), 3),
                  kInt64, {3});
  const Array table = Ones({2, 3});
  for (const BagMode mode : {kSum, kMean, kMax}) {
    for (const int64_t bad : {int64_t{-1}, int64_t{4}, Pow2(32), INT64_MIN}) {
      expect_reported(
          EmbeddingBagOf(table, Ints({0, bad, 1}), Ints({0, 1}), mode),
          kFloat32, {2, 3});
      expect_reported(
          EmbeddingBagOf(table, Ints({0, 1, 1}), Ints({0, bad}), mode),
          kFloat32, {2, 3});
    }
    expect_reported(
        EmbeddingBagOf(table, Ints({0, 1, 1}), Ints({0, 2, 1}), mode), kFloat32,
        {3, 3});
    // A GPU may take the first offset for 0, as PyTorch's does.
    if (!stream().device().is_cpu()) continue;
    expect_reported(
        EmbeddingBagOf(table, Ints({0, 1, 1}), Ints({1, 1, 2}), mode), kFloat32,
        {3, 3});
  }
  // These wait for their data, so they fail at once.
  for (const Call& call :
       {RepeatInterleaveOf(Ints({4, -1})), BincountOf(Ints({4, -1})),
        SearchsortedOf(Ones({2}), table, false, kInt64, Ints({0, 2}))}) {
    EXPECT_FALSE(StagedCall(stream(), call).Allocate(stream()).ok()) << call.op;
  }
  ExpectResult(RepeatInterleaveOf(Ints({0, 1}), 1), Ints({1}));
}

}  // namespace
}  // namespace gemops::test
