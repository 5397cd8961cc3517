#include <cmath>

#include "tests/pointwise/unary_suite.h"
#include "tests/support/generate.h"

namespace gemops::test {
namespace {

class ExpTest : public UnaryOpTest {};
GEMOPS_ON_ALL_BACKENDS(ExpTest);

TEST_P(ExpTest, SpecialValues) {
  for (const DType dtype : kFloats) {
    ExpectValues(kExp, dtype,
                 {{0, 1},
                  {-0.0, 1},
                  {kInf, kInf},
                  {-kInf, 0},
                  {kNaN, kNaN},
                  {1000, kInf},
                  {-1000, 0}});
  }
}

TEST_P(ExpTest, EndsOfTheRange) {
  ExpectValues(kExp, kFloat32,
               {{88.72284, kInf}, {-103.9, 0x1p-149}, {-103.98, 0}});
  ExpectValues(kExp, kFloat64,
               {{709.783, kInf}, {-745.13, 0x1p-1074}, {-745.14, 0}});
  ExpectMatch(kExp(Vector(kFloat32, {88.72283})));
  ExpectMatch(kExp(Vector(kFloat64, {709.782712893384})));
}

TEST_P(ExpTest, ErrorBound) {
  for (const DType dtype : kFloats) {
    EXPECT_LT(
        WorstUlps(stream(), kExp, dtype, expl, dtype == kFloat64 ? 750 : 105),
        SizeOf(dtype) == 2 ? 0.501 : 1.1)
        << NameOf(dtype);
  }
}

TEST_P(ExpTest, AnAcceleratorGivesTheCpusBits) {
  if (on_cpu() || SimdTargetName() == "SSE2") {
    GTEST_SKIP() << "needs two devices that fuse";
  }
  for (const DType dtype : kFloats) {
    const Array x = Generator(1).Data(dtype, Arrange({100000}), Mix::kWild);
    const Array on_host = Blank(dtype, Arrange(x.sizes()));
    ASSERT_OK(ExpInto(Stream(), x.view(), on_host.view()));
    ExpectWritten(kExp(x), on_host);
  }
}

}  // namespace
}  // namespace gemops::test
