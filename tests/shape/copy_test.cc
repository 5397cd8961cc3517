#include <cstring>

#include "tests/shape/calls.h"
#include "tests/support/generate.h"
#include "tests/support/harness.h"

namespace gemops::test {
namespace {

class CopyTest : public OpTest {};
GEMOPS_ON_ALL_BACKENDS(CopyTest);

TEST_P(CopyTest, FloatsBecomeIntsAndBools) {
  const Array x = Vector(kFloat32, {1.9, -2.9, -0.0, 300, kNaN, 1e30, -kInf});
  ExpectResult(
      CopyOf(x, kInt32),
      Vector(kInt32, {1, -2, 0, 300, 0, Highest(kInt32), Lowest(kInt32)}));
  ExpectResult(CopyOf(x, kUInt8), Vector(kUInt8, {1, 254, 0, 44, 0, 255, 0}));
  ExpectResult(CopyOf(x, kBool), Vector(kBool, {1, 1, 0, 1, 1, 1, 1}));
}

TEST_P(CopyTest, EveryPairOfDTypes) {
  Generator random(1);
  for (const DType from : kAllDTypes) {
    for (const Arrangement in : {kRowMajor, kTransposed, kStepped}) {
      const Array x = random.Data(from, Arrange({36, 68}, in), Mix::kWild);
      for (const DType to : kAllDTypes) {
        ExpectNewMatch(CopyOf(x, to), Dims{68, 1});
      }
    }
  }
}

TEST_P(CopyTest, KeepsBitsBetweenEqualDTypes) {
  const Array x = EveryBitPattern(kFloat16);
  const StagedCall staged(stream(), CopyOf(x),
                          {Blank(kFloat16, Arrange(x.sizes()))});
  ASSERT_OK(staged.Into(stream()));
  EXPECT_EQ(std::memcmp(staged.Download()[0].view().data(), x.view().data(),
                        sizeof(Float16) * 65536),
            0);
}

TEST_P(CopyTest, SourceBroadcasts) {
  const Array out = Blank(kInt16, Arrange({2, 3}, kPadded));
  const StagedCall staged(stream(), CopyOf(Values(kFloat64, {2, 1}, {4, 5})),
                          {out});
  ASSERT_OK(staged.Into(stream()));
  const Array literal = Values(kInt16, {2, 3}, {4, 4, 4, 5, 5, 5});
  EXPECT_OK(reference::Check(reference::Same(literal.view()),
                             staged.Download()[0].view()));
  ExpectRefused(CopyOf(Ones({1, 2})), {Ones({2})}, {"[1, 2]", "[2]"});
}

TEST_P(CopyTest, OutMayBeTheSourceButNoPartOfIt) {
  const Array x = Iota(kFloat32, Arrange({4, 4}));
  ExpectMatch(CopyOf(x), {x});
  ExpectRefused(CopyOf(x), {x.Alias(Arrange({4, 4}, kTransposed))},
                {"overlap"});
  ExpectRefused(CopyOf(x), {x.Alias(kInt32, Arrange({4, 4}))}, {"overlap"});
}

TEST_P(CopyTest, RandomCases) {
  for (int seed = 0; seed < 1000; ++seed) {
    SCOPED_TRACE(seed);
    Generator random(seed);
    const Dims sizes =
        random.Sizes(static_cast<int>(random.Between(0, 5)), 10000);
    const DType from = random.Pick(kAllDTypes);
    const DType to = random.OneIn(2) ? from : random.Pick(kAllDTypes);
    const Array x = random.Data(from, random.InputLayout(sizes), Mix::kWild);
    ExpectMatch(CopyOf(x), {Blank(to, random.OutputLayout(sizes))});
  }
}

}  // namespace
}  // namespace gemops::test
