#include "tests/pointwise/unary_suite.h"

namespace gemops::test {
namespace {

class SqrtTest : public UnaryOpTest {};
GEMOPS_ON_ALL_BACKENDS(SqrtTest);

TEST_P(SqrtTest, Values) {
  ExpectValues(kSqrt, kFloat32,
               {{-0.0, -0.0},
                {-1, kNaN},
                {kInf, kInf},
                {0x1p-148, 0x1p-74},
                {2, 1.4142135}});
  ExpectResult(kSqrt(Vector(kUInt8, {225})), Vector(kFloat32, {15}));
}

}  // namespace
}  // namespace gemops::test
