#include "tests/reduce/calls.h"
#include "tests/reduce/reduction_suite.h"

namespace gemops::test {
namespace {

GEMOPS_FOR_ROWS(Amax, ReductionSuite,
                testing::Values(Reduction{"Amax", AmaxOf, Reduction::kAnyDims,
                                          /*has_identity=*/false}));

class AmaxTest : public OpTest {};
GEMOPS_ON_ALL_BACKENDS(AmaxTest);

TEST_P(AmaxTest, Values) {
  ExpectResult(
      AmaxOf(Iota(kInt16, Arrange({2, 3, 4})), {0, -1}, /*keepdim=*/true),
      Values(kInt16, {1, 3, 1}, {15, 19, 23}));
  ExpectResult(AmaxOf(Vector(kFloat32, {kInf, kNaN})), ZeroDim(kFloat32, kNaN));
}

TEST_P(AmaxTest, RefusesNoElements) {
  ExpectError(AmaxOf(Ones({0})), kInvalidArgument, {"empty"});
  ExpectError(AmaxOf(Ones({0, 2}), {0}), kOutOfRange, {"empty"});
  ExpectResult(AmaxOf(Ones({0, 2}), {1}), Ones({0}));
}

}  // namespace
}  // namespace gemops::test
