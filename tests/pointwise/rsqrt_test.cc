#include <cmath>

#include "tests/pointwise/unary_suite.h"

namespace gemops::test {
namespace {

class RsqrtTest : public UnaryOpTest {};
GEMOPS_ON_ALL_BACKENDS(RsqrtTest);

TEST_P(RsqrtTest, SpecialValues) {
  for (const DType dtype : kFloats) {
    ExpectValues(kRsqrt, dtype,
                 {{0, kInf},
                  {-0.0, -kInf},
                  {kInf, 0},
                  {-kInf, kNaN},
                  {-1, kNaN},
                  {kNaN, kNaN},
                  {4, 0.5}});
  }
  ExpectValues(kRsqrt, kFloat32, {{0x1p-148, 0x1p74}});
}

TEST_P(RsqrtTest, ErrorBound) {
  const auto exact = [](long double a) { return 1 / std::sqrt(a); };
  for (const DType dtype : kFloats) {
    EXPECT_LT(WorstUlps(stream(), kRsqrt, dtype, exact, 4),
              SizeOf(dtype) == 2 ? 0.501 : 1.5)
        << NameOf(dtype);
  }
}

}  // namespace
}  // namespace gemops::test
