#include "tests/pointwise/unary_suite.h"

namespace gemops::test {
namespace {

class AbsTest : public UnaryOpTest {};
GEMOPS_ON_ALL_BACKENDS(AbsTest);

TEST_P(AbsTest, Values) {
  ExpectValues(kAbs, kFloat16, {{-0.0, 0}, {-kInf, kInf}, {-1.5, 1.5}});
  ExpectValues(kAbs, kUInt8, {{200, 200}});
  ExpectValues(kAbs, kInt64, {{Lowest(kInt64), Lowest(kInt64)}, {-5, 5}});
}

}  // namespace
}  // namespace gemops::test
