#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "gemops/ops/transfer.h"
#include "gemops/reduce/mean.h"
#include "tests/reduce/calls.h"
#include "tests/reduce/reduction_suite.h"
#include "tests/support/fakes.h"
#include "tests/support/generate.h"
#include "tests/support/harness.h"

namespace gemops::test {
namespace {

constexpr Reduction kMean = {
    "Mean", [](const Array& input, DimSpan dims, bool keepdim) {
      return IsFloating(input.dtype()) ? MeanOf(input, dims, keepdim)
                                       : MeanOf(input, dims, keepdim, kFloat32);
    }};
GEMOPS_FOR_ROWS(Mean, ReductionSuite, testing::Values(kMean));

class MeanTest : public OpTest {};
GEMOPS_ON_ALL_BACKENDS(MeanTest);

TEST_P(MeanTest, FollowsStrides) {
  const Array ten = Iota(kFloat32, Arrange({10}));
  ExpectResult(MeanOf(ten.Alias({{5}, {2}})), ZeroDim(kFloat32, 4));
  ExpectResult(MeanOf(ten.Alias({{1000, 10}, {0, 1}})), ZeroDim(kFloat32, 4.5));
}

TEST_P(MeanTest, NoDimsReducesEverything) {
  const Array input = Values(kFloat32, {2, 2}, {1, 2, 3, 4});
  ExpectResult(MeanOf(input, {}), ZeroDim(kFloat32, 2.5));
  ExpectResult(MeanOf(input, {}, /*keepdim=*/true),
               Full(kFloat32, {1, 1}, 2.5));
}

TEST_P(MeanTest, DividesByTheCount) {
  // 41 times the float32 nearest to 1 / 41 is not 1.
  ExpectResult(MeanOf(Ones({41})), Ones({}));
}

TEST_P(MeanTest, SumsFloat64InFloat64) {
  ExpectResult(MeanOf(Vector(kFloat64, {1e300, 3e300})),
               ZeroDim(kFloat64, 2e300));
  ExpectResult(MeanOf(Full(kFloat64, {2}, 1 + 0x1p-40)),
               ZeroDim(kFloat64, 1 + 0x1p-40));
}

TEST_P(MeanTest, SumsHalvesInFloat32) {
  ExpectResult(MeanOf(Full(kFloat16, {100}, 60000)), ZeroDim(kFloat16, 60000));
  ExpectResult(MeanOf(Full(kBFloat16, {5000}, 1)), ZeroDim(kBFloat16, 1));
  ExpectResult(MeanOf(Vector(kFloat32, {70000, -69000}), {}, false, kFloat16),
               ZeroDim(kFloat16, 500));
}

TEST_P(MeanTest, ConvertsBeforeSumming) {
  const Array input = Vector(kFloat32, {Pow2(24), 1, 1, 1});
  const Array exact = ZeroDim(kFloat64, 4194304.75);
  ExpectResult(MeanOf(input, {}, false, kFloat64), exact);
  ExpectWritten(MeanOf(input), exact);
  ExpectResult(MeanOf(Vector(kFloat64, {1 + 0x1p-40, -1}), {}, false, kFloat32),
               ZeroDim(kFloat32, 0));
  ExpectResult(MeanOf(Vector(kInt64, {1, 2}), {}, false, kFloat32),
               ZeroDim(kFloat32, 1.5));
}

TEST_P(MeanTest, EveryInputDTypeToEveryFloat) {
  Generator random(1);
  for (const DType from : kAllDTypes) {
    const Array input = random.Data(from, Arrange({37, 1100}), Mix::kOrdinary);
    for (const DType to : kFloats) {
      for (const Dims& dims : {Dims{}, Dims{0}, Dims{1}}) {
        ExpectMatch(MeanOf(input, dims, false, to));
      }
    }
  }
}

TEST_P(MeanTest, ZeroDimInput) {
  const Array input = ZeroDim(kFloat32, 3);
  ExpectResult(MeanOf(input, {0}), input);
  ExpectResult(MeanOf(input, {-1}, /*keepdim=*/true), input);
}

TEST_P(MeanTest, EmptyReductionGivesNaN) {
  ExpectResult(MeanOf(Ones({2, 0}), {1}), Vector(kFloat32, {kNaN, kNaN}));
  ExpectResult(MeanOf(Ones({0})), ZeroDim(kFloat32, kNaN));
  ExpectResult(MeanOf(Ones({2, 0}), {0}), Ones({0}));
}

TEST_P(MeanTest, SizeOneDimStillGivesANewSum) {
  const Call call = MeanOf(Values(kFloat32, {1, 2}, {1, 2}), {0});
  ExpectResult(call, Vector(kFloat32, {1, 2}));
  const StagedCall staged(stream(), call);
  EXPECT_NE(staged.Allocate(stream()).value()[0].data(),
            staged.inputs()[0].data());

  ExpectResult(MeanOf(Full(kFloat32, {2, 1}, -0.0), {1}),
               Vector(kFloat32, {0, 0}));
}

TEST_P(MeanTest, SumStartsAtPositiveZero) {
  for (const DType dtype : kFloats) {
    for (const int64_t dim : {0, 1}) {
      ExpectResult(MeanOf(Full(dtype, {64, 64}, -0.0), {dim}),
                   Full(dtype, {64}, 0));
    }
  }
}

TEST_P(MeanTest, InfinitiesSurvive) {
  const Array input = Ones({3, 5000});
  input.Set({0, 7}, kInf);
  input.Set({1, 7}, kInf);
  input.Set({1, 4000}, -kInf);
  ExpectResult(MeanOf(input, {1}), Vector(kFloat32, {kInf, kNaN, 1}));
}

TEST_P(MeanTest, ErrorDoesNotGrowWithLayout) {
  constexpr double kTolerance = 1e-6;
  ExpectResult(MeanOf(Ones({8000000, 2, 3}), {0, 2}), Ones({2}), kTolerance);
  ExpectResult(MeanOf(Full(kFloat32, {Pow2(24) + Pow2(22), 2}, 2), {0}),
               Vector(kFloat32, {2, 2}), kTolerance);
}

// Adding 0.1 rounds the same way again and again.
TEST_P(MeanTest, ErrorDoesNotGrowWithLength) {
  const Array tenths = Full(kFloat32, {Pow2(22)}, 0.1);
  ExpectMatch(MeanOf(tenths));
  ExpectMatch(MeanOf(tenths.Alias(Arrange({Pow2(15), 128})), {0}));
  ExpectMatch(MeanOf(tenths.Alias(Arrange({Pow2(19), 3}, kPadded))));
  ExpectMatch(MeanOf(tenths.Alias({{Pow2(22)}, {0}})));
}

TEST_P(MeanTest, WritesEveryOneOfManyOutputs) {
  ExpectResult(MeanOf(Ones({Pow2(24), 2}), {1}), Ones({Pow2(24)}));
  constexpr int64_t kWidth = 65536 * 64 + 5;
  ExpectResult(MeanOf(Ones({1, 2, kWidth}), {1}), Ones({1, kWidth}));
}

TEST_P(MeanTest, RefusesIntegerResults) {
  ExpectError(MeanOf(Vector(kInt64, {1, 2})), kInvalidArgument, {"int64"});
  ExpectError(MeanOf(Vector(kBool, {true})), kInvalidArgument, {"bool"});
  for (const DType dtype : {kBool, kInt64}) {
    const std::string name(NameOf(dtype));
    ExpectError(MeanOf(Ones({2}), {}, false, dtype), kInvalidArgument, {name});
    ExpectRefused(MeanOf(Ones({2})), {Blank(dtype, {})}, {name});
  }
}

TEST_P(MeanTest, OutMustAgreeWithDType) {
  ExpectRefused(MeanOf(Ones({2}), {}, false, kFloat32), {Blank(kFloat64, {})},
                {"float32", "float64"});
}

TEST_P(MeanTest, RefusesBadDims) {
  ExpectError(MeanOf(Ones({2, 2}), {2}), kOutOfRange, {"dim", "2"});
  ExpectError(MeanOf(Ones({2, 2}), {-3}), kOutOfRange, {"dim", "-3"});
  ExpectError(MeanOf(Ones({2, 2}), {1, -1}), kInvalidArgument, {"dim", "1"});
  ExpectError(MeanOf(Ones({}), {0, -1}), kInvalidArgument, {"dim"});
}

TEST_P(MeanTest, RefusesEvenAnExactAlias) {
  const Array x = Ones({3, 1});
  ExpectRefused(MeanOf(x, {1}, /*keepdim=*/true), {x}, {"overlap"});
}

TEST_P(MeanTest, AcceptsAnOutputBetweenTheInputsRows) {
  const Array memory = Iota(kFloat32, Arrange({50, 8}));
  ExpectMatch(MeanOf(memory.Alias({{50, 7}, {8, 1}}), {1}),
              {memory.Alias({{50}, {8}, 7})});
}

TEST_P(MeanTest, ScratchStaysSmall) {
  // Few outputs with many elements each are what a back end splits.
  for (const int64_t columns : {1, 1020, 4096}) {
    const int64_t rows = 8448 * 1020 / columns;
    const Tensor zeros =
        ToDevice(stream(), View(std::vector<Float16>(rows * columns).data(),
                                {rows, columns}))
            .value();
    const Tensor out = Tensor::Empty(stream(), kFloat16, {columns}).value();
    TrackingAllocator allocator(stream().allocator());
    const Stream own = NewStream({.allocator = &allocator});
    ASSERT_OK(MeanInto(own, zeros, {0}, false, std::nullopt, out));
    ASSERT_OK(own.Synchronize());
    EXPECT_LE(allocator.total_bytes(), rows * columns * sizeof(Float16) / 100 +
                                           ((on_cpu() ? 1 : 4) << 20))
        << columns;
  }
}

}  // namespace
}  // namespace gemops::test
