// Counts and offsets past 32 bits. The data repeats a short pattern, so that it
// is filled and checked at the speed of a copy.

#include <cstdint>
#include <cstring>
#include <iterator>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "gemops/gemops.h"
#include "tests/support/harness.h"

namespace gemops::test {
namespace {

constexpr int64_t kPast32Bits = Pow2(31) + 64;

// A prime, so that an offset that wraps lands on another value.
constexpr int64_t kPeriod = 101;

using Pattern = std::vector<Number>;

Pattern Tabulate(int64_t period, absl::FunctionRef<Number(int64_t)> value) {
  Pattern pattern;
  for (int64_t i = 0; i < period; ++i) pattern.push_back(value(i));
  return pattern;
}

// Elements [begin, end) of a dense view.
MutableView Range(const MutableView& view, int64_t begin, int64_t end) {
  return view.Reshape({-1})->Slice(0, begin, end).value();
}

// Whole repeats of `pattern`, enough to copy efficiently.
Array Chunk(DType dtype, const Pattern& pattern) {
  const int64_t period = std::ssize(pattern);
  return Tiled(dtype, {Pow2(23) / SizeOf(dtype) / period * period}, pattern);
}

class LargeTest : public OpTest {
 protected:
  void Fill(const MutableView& view, const Pattern& pattern) const {
    const Array chunk = Chunk(view.dtype(), pattern);
    const int64_t step = chunk.sizes()[0];
    for (int64_t begin = 0; begin < view.numel(); begin += step) {
      const MutableView part = Range(view, begin, begin + step);
      ASSERT_OK(
          TransferInto(stream(), Range(chunk.view(), 0, part.numel()), part));
    }
  }

  Tensor Repeat(DType dtype, DimSpan sizes, const Pattern& pattern) const {
    Tensor tensor = Tensor::Empty(stream(), dtype, sizes).value();
    Fill(tensor, pattern);
    return tensor;
  }

  void Poke(const Tensor& tensor, int64_t position, Number value) const {
    ASSERT_OK(TransferInto(stream(), Vector(tensor.dtype(), {value}).view(),
                           Range(tensor, position, position + 1)));
  }

  void ExpectRepeats(const MutableView& view, const Pattern& pattern) const {
    const Array chunk = Chunk(view.dtype(), pattern);
    const Array actual = chunk.Clone();
    const int64_t step = chunk.sizes()[0];
    for (int64_t begin = 0; begin < view.numel(); begin += step) {
      const MutableView part = Range(view, begin, begin + step);
      ASSERT_OK(
          TransferInto(stream(), part, Range(actual.view(), 0, part.numel())));
      ASSERT_EQ(std::memcmp(actual.view().data(), chunk.view().data(),
                            part.numel() * SizeOf(view.dtype())),
                0)
          << "in the chunk from " << begin << ": " << actual.view();
    }
  }

  void ExpectValues(const absl::StatusOr<Tensor>& result,
                    const Pattern& values) const {
    ASSERT_OK(result);
    const Array literal = Values(result->dtype(), result->sizes(), values);
    EXPECT_OK(reference::Check(reference::Same(literal.view()),
                               ToHost(stream(), *result).value()));
  }
};

INSTANTIATE_TEST_SUITE_P(, LargeTest,
                         testing::Values(AllBackends().front(),
                                         AllBackends().back()),
                         testing::PrintToStringParamName());

TEST_P(LargeTest, CountPasses32Bits) {
  const Tensor trues = Repeat(kBool, {Pow2(31) + 1}, {true});
  ExpectValues(CountNonzero(stream(), trues), {2147483649});
  const View twice = trues.Expand({2, -1}).value();
  ExpectValues(CountNonzero(stream(), twice), {4294967298});
  // Unlike an expanded dim, these rows must both be read.
  const View overlapping(trues.data(), kBool, {2, Pow2(31)}, {1, 1},
                         trues.device());
  ExpectValues(CountNonzero(stream(), overlapping), {4294967296});
}

TEST_P(LargeTest, CountAlongALongDim) {
  const Tensor ones = Repeat(kFloat32, {int64_t{65536} * 8192}, {1});
  ExpectValues(CountNonzero(stream(), ones, {0}), {536870912});
}

TEST_P(LargeTest, MaxReachesTheLastElement) {
  const Tensor input = Repeat(kFloat32, {kPast32Bits}, {0});
  Poke(input, kPast32Bits - 1, 3);
  ExpectValues(Max(stream(), input), {3});
}

TEST_P(LargeTest, MaxIndexPasses32Bits) {
  const Tensor input = Repeat(kInt8, {kPast32Bits}, {0});
  Poke(input, Pow2(31) + 9, 3);
  ValuesAndIndices result = Max(stream(), input, 0).value();
  ExpectValues(std::move(result.values), {3});
  ExpectValues(std::move(result.indices), {2147483657});
}

// The indices of all columns at once would take 8 GiB, so it goes by halves.
TEST_P(LargeTest, MaxOfColumnsWhoseLastRowStartsPast32Bits) {
  const Tensor input = Repeat(kInt8, {3, Pow2(30)}, {0});
  Fill(input.Slice(0, 2, 3).value(), {1});
  for (const int64_t first : {int64_t{0}, Pow2(29)}) {
    const ValuesAndIndices result =
        Max(stream(), input.Slice(1, first, first + Pow2(29)).value(), 0)
            .value();
    ExpectRepeats(result.values, {1});
    ExpectRepeats(result.indices, {2});
  }
}

TEST_P(LargeTest, MeanCountPasses32Bits) {
  const Tensor input = Repeat(kFloat16, {2, Pow2(30) + 32}, {1});
  Fill(input.Slice(0, 1, 2).value(), {3});
  ExpectValues(Mean(stream(), input), {2});
  ExpectValues(Mean(stream(), input, {1}), {1, 3});
}

TEST_P(LargeTest, DivisionPasses32Bits) {
  const Tensor a = Repeat(kInt8, {kPast32Bits},
                          Tabulate(kPeriod, [](int64_t i) { return i; }));
  ExpectRepeats(FloorDiv(stream(), a, 3).value(),
                Tabulate(kPeriod, [](int64_t i) { return i / 3; }));

  const Tensor b = Repeat(kInt8, {kPast32Bits}, {5, 7, 11});
  ASSERT_OK(RemainderInto(stream(), a, b, a));
  ExpectRepeats(a, Tabulate(3 * kPeriod, [](int64_t i) {
                  return i % kPeriod % Dims{5, 7, 11}[i % 3];
                }));
}

TEST_P(LargeTest, BroadcastDivisionPasses32Bits) {
  constexpr int64_t kRows = Pow2(31) / (kPeriod * 10) + 2;
  const Tensor a = Repeat(kUInt8, {kRows, kPeriod * 10}, {200});
  const Tensor row = Repeat(kUInt8, {kPeriod * 10},
                            Tabulate(kPeriod, [](int64_t i) { return i + 1; }));
  ASSERT_OK(TruncDivInto(stream(), a, row, a));
  ExpectRepeats(a, Tabulate(kPeriod, [](int64_t i) { return 200 / (i + 1); }));
}

TEST_P(LargeTest, FewElementsWithOffsetsPast32Bits) {
  const Tensor memory = Repeat(kInt8, {Pow2(32) + 2}, {0});
  for (int64_t i = 0; i < 3; ++i) Poke(memory, i * Pow2(31), 10 * (i + 1));
  const auto every = [&](int64_t first) {
    return memory.Slice(0, first, memory.numel(), Pow2(31)).value();
  };
  ExpectValues(CountNonzero(stream(), every(0)), {3});
  ExpectValues(Max(stream(), every(0)), {30});
  ExpectValues(Mean(stream(), every(0), {}, false, kFloat32), {20});
  ASSERT_OK(FloorDivInto(stream(), every(0), 5, every(1)));
  ExpectValues(Cat(stream(), {every(0), every(1)}), {10, 20, 30, 2, 4, 6});
}

TEST_P(LargeTest, StridedInputOfMoreThan32BitsOfElements) {
  // Rows of 1000 ones, then a 9 that the view leaves out.
  constexpr int64_t kRows = Pow2(31) / 1000 + 2;
  const Tensor memory =
      Repeat(kInt8, {kRows, 1001},
             Tabulate(1001, [](int64_t i) { return i < 1000 ? 1 : 9; }));
  const View ones = memory.Slice(1, 0, 1000).value();
  ExpectValues(CountNonzero(stream(), ones), {kRows * 1000});
  ExpectValues(Max(stream(), ones), {1});
  ExpectRepeats(CountNonzero(stream(), ones, {0}).value(), {kRows});
  ExpectRepeats(FloorDiv(stream(), 100, ones).value(), {100});
}

TEST_P(LargeTest, CatOffsetsPass32Bits) {
  constexpr int64_t kRows = Pow2(20) + 1;
  const auto column = [](int64_t i) { return i % kPeriod; };
  const Tensor left = Repeat(kUInt8, {kRows, 1500}, Tabulate(1500, column));
  const Tensor right = Repeat(kUInt8, {kRows, 548}, {255});
  Fill(right.Slice(0, -1, kRows).value(), {254});
  const Tensor joined = Cat(stream(), {left, right}, 1).value();
  const auto row = [&](int64_t tail) {
    return Tabulate(2048,
                    [&](int64_t i) { return i < 1500 ? column(i) : tail; });
  };
  ExpectRepeats(joined.Slice(0, 0, -1).value(), row(255));
  ExpectRepeats(joined.Slice(0, -1, kRows).value(), row(254));
}

}  // namespace
}  // namespace gemops::test
