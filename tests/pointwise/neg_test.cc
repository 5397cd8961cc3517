#include "tests/pointwise/unary_suite.h"

namespace gemops::test {
namespace {

class NegTest : public UnaryOpTest {};
GEMOPS_ON_ALL_BACKENDS(NegTest);

TEST_P(NegTest, Values) {
  ExpectValues(kNeg, kFloat32,
               {{0, -0.0}, {-0.0, 0}, {kInf, -kInf}, {1.5, -1.5}});
  ExpectValues(kNeg, kUInt8, {{200, 56}, {0, 0}});
  ExpectValues(kNeg, kInt8, {{-128, -128}, {5, -5}});
}

}  // namespace
}  // namespace gemops::test
