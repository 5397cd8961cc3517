#include "tests/reduce/calls.h"
#include "tests/reduce/reduction_suite.h"

namespace gemops::test {
namespace {

GEMOPS_FOR_ROWS(Any, ReductionSuite, testing::Values(Reduction{"Any", AnyOf}));

class AnyTest : public OpTest {};
GEMOPS_ON_ALL_BACKENDS(AnyTest);

TEST_P(AnyTest, Values) {
  ExpectResult(AnyOf(Values(kFloat32, {2, 2}, {0, -0.0, 0, kNaN}), {1}),
               Vector(kBool, {false, true}));
  ExpectResult(AnyOf(Ones({0})), ZeroDim(kBool, false));
  ExpectResult(AnyOf(Full(kUInt8, {256}, 9)), ZeroDim(kUInt8, 1));
}

TEST_P(AnyTest, OutIsBoolOrUInt8) {
  ExpectWritten(AnyOf(Ones({256})), ZeroDim(kUInt8, 1));
  ExpectWritten(AnyOf(Vector(kUInt8, {2})), ZeroDim(kBool, true));
  ExpectRefused(AnyOf(Ones({2})), {ZeroDim(kInt8, 0)}, {"int8"});
}

}  // namespace
}  // namespace gemops::test
