#include "tests/pointwise/unary_suite.h"

namespace gemops::test {
namespace {

class ReciprocalTest : public UnaryOpTest {};
GEMOPS_ON_ALL_BACKENDS(ReciprocalTest);

TEST_P(ReciprocalTest, Values) {
  ExpectValues(
      kReciprocal, kFloat32,
      {{-0.0, -kInf}, {-kInf, -0.0}, {0x1p127, 0x1p-127}, {3, 0.33333334}});
  ExpectResult(kReciprocal(Vector(kInt64, {4, 0})),
               Vector(kFloat32, {0.25, kInf}));
}

}  // namespace
}  // namespace gemops::test
