#include "gemops/pointwise/div.h"

#include <cstddef>
#include <cstdint>
#include <vector>

#include "tests/pointwise/binary_suite.h"
#include "tests/pointwise/calls.h"
#include "tests/support/generate.h"
#include "tests/support/harness.h"

namespace gemops::test {
namespace {

class DivTest : public BinaryOpTest {};
GEMOPS_ON_ALL_BACKENDS(DivTest);

TEST_P(DivTest, SpecialFloats) {
  struct Row {
    double a, b, exact, trunc, floor;
  };
  const std::vector<Row> rows = {
      {5, 0, kInf, kInf, kInf},
      {5, -0.0, -kInf, -kInf, -kInf},
      {0, 0, kNaN, kNaN, kNaN},
      {kInf, kInf, kNaN, kNaN, kNaN},
      {kInf, 3, kInf, kInf, kNaN},
      {-kInf, 3, -kInf, -kInf, kNaN},
      {5, kInf, 0, 0, 0},
      {-5, -kInf, 0, 0, 0},
      {-5, kInf, -0.0, -0.0, -1},
      {5, -kInf, -0.0, -0.0, -1},
      {-0.0, 3, -0.0, -0.0, -0.0},
      {-0.0, -3, 0, 0, 0},
      {0, -3, -0.0, -0.0, -0.0},
      {-6, 3, -2, -2, -2},
      {6, -3, -2, -2, -2},
      {-1e-30, 1, -1e-30, -0.0, -1},
      {1, 0.1, 10, 10, 9},
      {3e38, 0.5, kInf, kInf, kInf},
      {kNaN, 1, kNaN, kNaN, kNaN},
      {1, kNaN, kNaN, kNaN, kNaN},
      {0x1p-148, 2, 0x1p-149, 0, 0},
      {41, 41, 1, 1, 1},
  };
  for (const Row& row : rows) {
    ExpectValue(kTrueDiv, kFloat32, row.a, row.b, row.exact);
    ExpectValue(kTruncDiv, kFloat32, row.a, row.b, row.trunc);
    ExpectValue(kFloorDiv, kFloat32, row.a, row.b, row.floor);
  }
}

TEST_P(DivTest, ScalarIsNeitherInvertedNorNarrowed) {
  ExpectResult(kTrueDiv(Full(kFloat32, {67}, 41), 41), Ones({67}));
  ExpectResult(kTruncDiv(Full(kFloat32, {67}, 41), 41), Ones({67}));
  ExpectResult(kTrueDiv(41, Full(kFloat32, {67}, 41)), Ones({67}));
  ExpectResult(kTrueDiv(Vector(kFloat64, {1}), 0.1), Vector(kFloat64, {10}));
}

TEST_P(DivTest, IntegersRoundAsAsked) {
  const Array a = Vector(kInt64, {7, -7, 7, -7});
  const Array b = Vector(kInt64, {2, 2, -2, -2});
  ExpectResult(kTrueDiv(a, b), Vector(kFloat32, {3.5, -3.5, -3.5, 3.5}));
  ExpectResult(kTruncDiv(a, b), Vector(kInt64, {3, -3, -3, 3}));
  ExpectResult(kFloorDiv(a, b), Vector(kInt64, {3, -4, -4, 3}));
}

TEST_P(DivTest, IntegersAreExact) {
  ExpectValue(kTruncDiv, kInt32, 16777217, 1, 16777217);
  ExpectResult(kTruncDiv(Vector(kInt64, {Pow2(53) + 1}), 1),
               Vector(kInt64, {Pow2(53) + 1}));
}

TEST_P(DivTest, LowestByMinusOneWraps) {
  for (const DType dtype : {kInt8, kInt16, kInt32, kInt64}) {
    const Number lowest = Lowest(dtype);
    ExpectValue(kFloorDiv, dtype, lowest, -1, lowest);
    ExpectValue(kTruncDiv, dtype, lowest, -1, lowest);
    ExpectResult(
        kTruncDiv(Vector(dtype, {9, lowest, -9}), Vector(dtype, {-2, -1, 2})),
        Vector(dtype, {-4, lowest, -4}));
  }
}

TEST_P(DivTest, TwoScalars) {
  ExpectResult(kTrueDiv(7, 2), ZeroDim(kFloat32, 3.5));
  ExpectResult(kTruncDiv(-7, 2), ZeroDim(kInt64, -3));
  ExpectResult(kTrueDiv(1, 0), ZeroDim(kFloat32, kInf));
  ExpectResult(kTrueDiv(0, 0), ZeroDim(kFloat32, kNaN));
  ExpectResult(kFloorDiv(1.0, 0), ZeroDim(kFloat32, kInf));
  ExpectResult(kFloorDiv(0.3, 0.1), ZeroDim(kFloat32, 3));
  ExpectResult(kTrueDiv(1e39, 1e38), ZeroDim(kFloat32, kInf));
  ExpectResult(kTrueDiv(true, true), ZeroDim(kFloat32, 1));
  ExpectWritten(kTrueDiv(1, 3), ZeroDim(kFloat64, 0.3333333432674408));
  ExpectRefused(kTrueDiv(7, 2), {Blank(kInt64, {})}, {"float32", "int64"});
}

TEST_P(DivTest, OperandsConvertToTheResultTypeFirst) {
  const Array byte = Vector(kUInt8, {200});
  ExpectResult(kFloorDiv(byte, 300), Vector(kUInt8, {4}));
  ExpectResult(kTrueDiv(byte, 300), Vector(kFloat32, {200.0F / 300.0F}));
  ExpectResult(kFloorDiv(byte, Vector(kInt8, {-3})), Vector(kInt16, {-67}));
  ExpectResult(kFloorDiv(Vector(kInt64, {-7}), 2.5), Vector(kFloat32, {-3}));
  ExpectResult(kFloorDiv(Vector(kInt64, {-7}), Vector(kFloat32, {2.5})),
               Vector(kFloat32, {-3}));
}

TEST_P(DivTest, ConversionsRoundAsPyTorchsDo) {
  // Through float64 this would become a tie, and round down.
  ExpectResult(kTrueDiv(Full(kInt64, {67}, Pow2(60) + Pow2(36) + 1), 1),
               Full(kFloat32, {67}, Pow2(60) + Pow2(37)));
  // Through float32 this does become a tie.
  ExpectWritten(kTrueDiv(Full(kFloat64, {67}, 1 + 0x1p-11 + 0x1p-40), 1),
                Full(kFloat16, {67}, 1));
}

TEST_P(DivTest, Promotion) {
  struct Row {
    Argument a, b;
    DType result;
  };
  const auto vector = [](DType dtype) { return Vector(dtype, {1}); };
  const std::vector<Row> rows = {
      {vector(kFloat16), vector(kBFloat16), kFloat32},
      {vector(kInt64), vector(kFloat16), kFloat16},
      {vector(kBool), vector(kUInt8), kUInt8},
      {vector(kBool), 1, kInt64},
      {vector(kInt8), ZeroDim(kInt64, 1), kInt8},
      {vector(kFloat16), ZeroDim(kFloat64, 1), kFloat16},
      {vector(kInt8), ZeroDim(kFloat64, 1), kFloat64},
      {vector(kInt64), 1.0, kFloat32},
      {ZeroDim(kBFloat16, 1), vector(kInt32), kBFloat16},
  };
  for (const Row& row : rows) {
    ExpectResult(kFloorDiv(row.a, row.b), vector(row.result));
  }
  ExpectResult(kFloorDiv(ZeroDim(kInt8, 1), 1), ZeroDim(kInt8, 1));
}

TEST_P(DivTest, FloorKeepsEachFloatsPrecision) {
  ExpectValue(kFloorDiv, kFloat16, 7, 2, 3);
  ExpectResult(kFloorDiv(Vector(kFloat64, {1 + 0x1p-40}), 0x1p-40),
               Vector(kFloat64, {Pow2(40) + 1}));
}

TEST_P(DivTest, HalvesRoundOnceAtAnyLength) {
  ExpectValue(kFloorDiv, kFloat16, 5000, 3, 1666);
  ExpectValue(kTruncDiv, kBFloat16, 1000, 7, 142);
}

TEST_P(DivTest, NumbersAndAOneElementDivisorAreNotRoundedToAHalf) {
  const Array a = Full(kFloat16, {2}, 3000);
  for (const Argument& b :
       {Argument(1e5), Argument(ZeroDim(kFloat64, 1e5)),
        OnHost(ZeroDim(kFloat32, 1e5)), Argument(Vector(kInt32, {100000}))}) {
    ExpectResult(kTrueDiv(a, b), Full(kFloat16, {2}, 0.03));
  }
  ExpectResult(kTrueDiv(a, Full(kInt32, {2}, 100000)), Full(kFloat16, {2}, 0));
  for (const BinaryFunction& divide : {kTrueDiv, kTruncDiv, kFloorDiv}) {
    ExpectResult(divide(1e5, Full(kFloat16, {67}, 100)),
                 Full(kFloat16, {67}, 1000));
  }
}

TEST_P(DivTest, OutGetsTheResultConverted) {
  ExpectWritten(kTrueDiv(Ones({3}), 3), Full(kFloat64, {3}, 1.0F / 3.0F));
  ExpectWritten(kFloorDiv(Vector(kInt32, {600}), 2), Vector(kInt8, {44}));
  ExpectWritten(kTruncDiv(Vector(kInt8, {-128}), -1), Vector(kInt32, {-128}));
}

TEST_P(DivTest, InPlaceMustNotLowerTheKind) {
  const Array x = Vector(kInt64, {7});
  ExpectRefused(kTrueDiv(x, 2), {x}, {"float32", "int64"});
  ExpectRefused(kFloorDiv(x, 2.0), {x}, {"float32", "int64"});
}

TEST_P(DivTest, RefusesToDivideByItsOwnColumn) {
  const Array x = Values(kFloat32, {2, 2}, {2, 6, 4, 20});
  ExpectRefused(kTrueDiv(x, x.Alias({{2, 1}, {2, 1}})), {x}, {"overlap"});
}

// Whether a destination is refused, against a list of every byte's owner.
TEST(DivOverlapTest, IsExactForRandomStrides) {
  alignas(8) char memory[1024] = {};
  Generator random(1);
  for (int turn = 0; turn < 20000; ++turn) {
    const Dims sizes = {random.Between(2, 4), random.Between(1, 4)};
    const auto make = [&](DType dtype, std::vector<int>& uses) {
      const int64_t element = SizeOf(dtype);
      const int64_t first = random.Between(0, 12);
      const Dims strides = {random.Between(0, 16), random.Between(0, 16)};
      for (int64_t i = 0; i < sizes[0] * sizes[1] * element; ++i) {
        const int64_t at = first + i / element / sizes[1] * strides[0] +
                           i / element % sizes[1] * strides[1];
        ++uses[at * element + i % element];
      }
      return MutableView(memory + first * element, dtype, sizes, strides);
    };
    std::vector<int> reads(sizeof(memory));
    std::vector<int> writes(sizeof(memory));
    const View in = make(random.OneIn(2) ? kInt8 : kInt32, reads);
    const MutableView out = make(random.OneIn(2) ? kInt16 : kInt64, writes);
    bool overlaps = false;
    for (size_t i = 0; i < sizeof(memory); ++i) {
      overlaps |= writes[i] > 1 || (writes[i] > 0 && reads[i] > 0);
    }
    ASSERT_EQ(FloorDivInto(Stream(), in, 3, out).ok(), !overlaps)
        << "turn " << turn;
  }
}

// Neither step divides the other, and there are too many rows to try each.
TEST_P(DivTest, AcceptsLongInterleavedViews) {
  constexpr int64_t kRows = Pow2(21);
  const Array memory = Full(kInt16, {6 * kRows}, 21);
  const Array in = memory.Alias({{kRows}, {4}, 0});
  ExpectMatch(kFloorDiv(in, 3), {memory.Alias({{kRows}, {6}, 1})});
  const Array meets = memory.Alias({{kRows}, {6}, 2});
  ExpectRefused(kFloorDiv(in, 3), {meets}, {"overlap"});
}

TEST_P(DivTest, IntegerZeroDivisor) {
  for (const BinaryFunction& divide : {kTruncDiv, kFloorDiv}) {
    ExpectZeroDivision(divide(Vector(kInt64, {1, 2}), Vector(kInt64, {1, 0})));
    ExpectZeroDivision(divide(1, 0));
    ExpectZeroDivision(divide(Vector(kUInt8, {200}), 256));
    ExpectZeroDivision(divide(Vector(kUInt8, {200}), ZeroDim(kInt64, 256)));
    ExpectZeroDivision(divide(Vector(kInt8, {1}), Vector(kBool, {false})));
    ExpectRefused(divide(Vector(kInt64, {1}), 0), {Blank(kInt64, Arrange({1}))},
                  {"ZeroDivisionError"});
  }
  ExpectResult(kTrueDiv(Vector(kInt64, {1, 0}), 0),
               Vector(kFloat32, {kInf, kNaN}));
}

TEST_P(DivTest, FindsOneZeroAnywhere) {
  constexpr int64_t kLength = 300007;
  for (const DType dtype : kInts) {
    for (const int64_t position : {int64_t{0}, kLength / 2, kLength - 1}) {
      const Array b = Full(dtype, {kLength}, 3);
      b.Set({position}, 0);
      ExpectZeroDivision(kFloorDiv(Full(dtype, {kLength}, 7), b));
    }
    ExpectZeroDivision(kFloorDiv(7, Iota(dtype, Arrange({100}, kStepped))));
  }
}

TEST_P(DivTest, ZerosOutsideTheDivisorAreNoError) {
  for (const DType dtype : kInts) {
    for (const Arrangement arrangement : {kRowMajor, kPadded, kStepped}) {
      const Array b(dtype, Arrange({5, 67}, arrangement), /*poison=*/0);
      b.Fill([](int64_t) { return 3; });
      ExpectMatch(kFloorDiv(Iota(dtype, Arrange({5, 67})), b));
    }
  }
}

TEST_P(DivTest, RoundingRefusesBools) {
  const Array truth = Vector(kBool, {true});
  ExpectError(kFloorDiv(true, true), kUnimplemented, {"bool"});
  ExpectError(kFloorDiv(truth, truth), kUnimplemented, {"bool"});
  ExpectError(kTruncDiv(truth, true), kUnimplemented, {"bool"});
}

TEST_P(DivTest, RefusesAnUnknownRounding) {
  // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange)
  EXPECT_TRUE(Fails(Div(stream(), 7, 2, static_cast<Rounding>(3)),
                    kInvalidArgument, {"div: ", "rounding"}));
}

// Results this big may be stored past the cache, which needs alignment.
TEST_P(DivTest, ResultsLargerThanTheCache) {
  Generator random(1);
  const Array a = random.Data(kFloat64, Arrange({5000003}), Mix::kOrdinary);
  ExpectMatch(kTrueDiv(a, 3));
  ExpectMatch(kTrueDiv(a, a.Alias({{1}, {1}, 5})), kMisaligned);
  const Array column =
      random.Data(kFloat32, Arrange({2501, 1}), Mix::kOrdinary);
  ExpectMatch(kTrueDiv(column, Iota(kFloat32, Arrange({4003}))), kMisaligned);
}

}  // namespace
}  // namespace gemops::test
