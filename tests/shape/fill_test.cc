#include <string>

#include "gemops/shape/fill.h"
#include "tests/shape/calls.h"
#include "tests/support/generate.h"
#include "tests/support/harness.h"

namespace gemops::test {
namespace {

class FillTest : public OpTest {};
GEMOPS_ON_ALL_BACKENDS(FillTest);

TEST_P(FillTest, ValueConverts) {
  const auto expect = [&](Number value, DType dtype, Number stored) {
    ExpectResult(FillOf(value, dtype, {2, 67}), Full(dtype, {2, 67}, stored));
  };
  expect(-1, kUInt8, 255);
  expect(255.5, kUInt8, 255);
  expect(-2.7, kInt8, -2);
  expect(kNaN, kBool, true);
  expect(true, kFloat64, 1);
  expect(-0.0, kBFloat16, -0.0);
  expect(-kInf, kFloat16, -kInf);
  expect(Lowest(kInt64), kInt64, Lowest(kInt64));
}

TEST_P(FillTest, RefusesAValuePastTheRange) {
  const auto refuses = [&](Number value, DType dtype) {
    ExpectRefused(FillOf(value, dtype, {2}), {Full(dtype, {2}, 0)},
                  {"value", std::string(NameOf(dtype))});
  };
  refuses(128, kInt8);
  refuses(-129, kInt8);
  refuses(-0.5, kUInt8);
  refuses(kNaN, kInt32);
  refuses(0x1p63, kInt64);
  refuses(65510, kFloat16);
  refuses(1e39, kFloat32);
}

TEST_P(FillTest, RefusesBadDestinations) {
  ExpectRefused(FillOf(1, kFloat32, {3}), {Blank(kFloat32, {{3}, {0}})},
                {"overlap"});
  EXPECT_TRUE(
      Fails(Fill(stream(), 1, kInt8, {-1}), kInvalidArgument, {"fill: "}));
  EXPECT_TRUE(
      Fails(Fill(stream(), 1, DType{99}, {1}), kInvalidArgument, {"99"}));
}

TEST_P(FillTest, AnyLayout) {
  for (int seed = 0; seed < 500; ++seed) {
    SCOPED_TRACE(seed);
    Generator random(seed);
    const Dims sizes =
        seed < 10 ? Dims{700, 1501}
                  : random.Sizes(static_cast<int>(random.Between(0, 5)), 10000);
    const DType dtype = kAllDTypes[seed % kAllDTypes.size()];
    const Number value =
        reference::Convert(random.Value(dtype, Mix::kWild), dtype);
    ExpectMatch(FillOf(value, dtype, sizes),
                {Blank(dtype, random.OutputLayout(sizes))});
  }
}

}  // namespace
}  // namespace gemops::test
