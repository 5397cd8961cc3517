#include "tests/reduce/calls.h"
#include "tests/reduce/reduction_suite.h"

namespace gemops::test {
namespace {

GEMOPS_FOR_ROWS(Amin, ReductionSuite,
                testing::Values(Reduction{"Amin", AminOf, Reduction::kAnyDims,
                                          /*has_identity=*/false}));

class AminTest : public OpTest {};
GEMOPS_ON_ALL_BACKENDS(AminTest);

TEST_P(AminTest, Values) {
  ExpectResult(AminOf(Iota(kUInt8, Arrange({2, 3, 4})), {1, 2}),
               Vector(kUInt8, {0, 12}));
  ExpectResult(AminOf(Vector(kFloat16, {-kInf, kNaN})),
               ZeroDim(kFloat16, kNaN));
}

TEST_P(AminTest, Refusals) {
  ExpectError(AminOf(Ones({2, 0}), {0, 1}), kOutOfRange, {"empty"});
  ExpectRefused(AminOf(Ones({2})), {ZeroDim(kFloat64, 0)}, {"float64"});
}

}  // namespace
}  // namespace gemops::test
