#include "tests/reduce/calls.h"
#include "tests/reduce/reduction_suite.h"

namespace gemops::test {
namespace {

constexpr Reduction kMin = {
    "Min", [](const Array& input, DimSpan, bool) { return MinOf(input); },
    Reduction::kNoDim, /*has_identity=*/false};
constexpr Reduction kMinAlong = {
    "MinAlong",
    [](const Array& input, DimSpan dims, bool keepdim) {
      return MinAlong(input, dims[0], keepdim);
    },
    Reduction::kOneDim, /*has_identity=*/false};
GEMOPS_FOR_ROWS(Min, ReductionSuite, testing::Values(kMin, kMinAlong));

class MinTest : public OpTest {};
GEMOPS_ON_ALL_BACKENDS(MinTest);

TEST_P(MinTest, TheFirstLeastOrNaNWins) {
  const Array input =
      Values(kFloat32, {3, 3}, {4, 1, 1, 0.0, -0.0, 2, -kInf, kNaN, kNaN});
  ExpectResults(MinAlong(input, 1),
                {Vector(kFloat32, {1, 0, kNaN}), Vector(kInt64, {1, 0, 1})});
  ExpectResult(MinOf(input), ZeroDim(kFloat32, kNaN));
}

TEST_P(MinTest, TheHighestValueCanWin) {
  for (const DType dtype : kAllDTypes) {
    const Array input = Full(dtype, {300, 70}, Highest(dtype));
    ExpectResult(MinOf(input), ZeroDim(dtype, Highest(dtype)));
    ExpectResults(MinAlong(input, 0),
                  {Full(dtype, {70}, Highest(dtype)), Full(kInt64, {70}, 0)});
  }
}

TEST_P(MinTest, RefusesNoElements) {
  ExpectError(MinOf(Ones({0})), kInvalidArgument, {"empty"});
  ExpectError(MinAlong(Ones({2, 0}), 1), kOutOfRange, {"empty"});
}

}  // namespace
}  // namespace gemops::test
