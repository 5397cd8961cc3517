#include "tests/reduce/calls.h"
#include "tests/reduce/reduction_suite.h"

namespace gemops::test {
namespace {

GEMOPS_FOR_ROWS(All, ReductionSuite, testing::Values(Reduction{"All", AllOf}));

class AllTest : public OpTest {};
GEMOPS_ON_ALL_BACKENDS(AllTest);

TEST_P(AllTest, Values) {
  ExpectResult(AllOf(Values(kFloat16, {2, 2}, {1, -0.0, kInf, kNaN}), {1}),
               Vector(kBool, {false, true}));
  ExpectResult(AllOf(Ones({2, 0}), {1}), Vector(kBool, {true, true}));
  ExpectResult(AllOf(Full(kUInt8, {300, 2}, 9), {0}), Vector(kUInt8, {1, 1}));
}

}  // namespace
}  // namespace gemops::test
