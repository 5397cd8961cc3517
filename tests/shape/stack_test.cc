#include <cstdint>
#include <vector>

#include "tests/shape/calls.h"
#include "tests/support/generate.h"
#include "tests/support/harness.h"

namespace gemops::test {
namespace {

class StackTest : public OpTest {};
GEMOPS_ON_ALL_BACKENDS(StackTest);

TEST_P(StackTest, AlongEachDim) {
  const Array a = Vector(kInt32, {1, 2});
  const Array b = Vector(kFloat16, {3, 4});
  ExpectResult(StackOf({a, b}), Values(kFloat16, {2, 2}, {1, 2, 3, 4}));
  ExpectResult(StackOf({a, b}, -1), Values(kFloat16, {2, 2}, {1, 3, 2, 4}));
  ExpectResult(StackOf({ZeroDim(kInt8, 7), ZeroDim(kBool, true)}),
               Vector(kInt8, {7, 1}));
  ExpectResult(StackOf({Ones({0}), Ones({0})}, 1), Ones({0, 2}));
}

TEST_P(StackTest, NewResultIsLaidOutAsPyTorchs) {
  const Array image = Iota(kFloat32, Arrange({2, 3, 4, 5}, kChannelsLast));
  ExpectNewMatch(StackOf({image, image}, 0), Dims{120, 60, 1, 15, 3});
  ExpectNewMatch(StackOf({image, image}, 1), Dims{120, 3, 1, 30, 6});
  ExpectNewMatch(StackOf({image, image}, 4), Dims{120, 40, 10, 2, 1});
  const Array matrix = Iota(kFloat32, Arrange({3, 4}, kTransposed));
  ExpectNewMatch(StackOf({matrix, matrix}, 1), Dims{8, 4, 1});
}

TEST_P(StackTest, Refusals) {
  ExpectError(StackOf({}), kInvalidArgument, {"empty"});
  ExpectError(StackOf({Ones({2}), Ones({0})}), kInvalidArgument,
              {"inputs[1]", "[0]", "[2]"});
  ExpectError(StackOf({Ones({2})}, 2), kOutOfRange, {"dim 2"});
  ExpectError(StackOf({Ones(Dims(64, 1))}), kInvalidArgument, {"65"});
  ExpectRefused(StackOf({Ones({2})}), {Full(kInt64, {1, 2}, 0)}, {"int64"});
}

TEST_P(StackTest, RandomCases) {
  for (int seed = 0; seed < 500; ++seed) {
    SCOPED_TRACE(seed);
    Generator random(seed);
    const auto rank = static_cast<int>(random.Between(0, 4));
    const Dims sizes = random.Sizes(rank, 5000);
    const DType dtype = random.Pick(kAllDTypes);
    std::vector<Array> inputs;
    for (int64_t left = random.Between(1, 5); left > 0; --left) {
      const DType own = random.OneIn(5) ? random.Pick(kAllDTypes) : dtype;
      inputs.push_back(random.Data(own, random.InputLayout(sizes), Mix::kWild));
    }
    const Call call = StackOf(inputs, random.Between(-rank - 1, rank));
    const reference::Expected result = call.Expect()[0];
    ExpectNewMatch(call);
    ExpectMatch(call, {Blank(result.dtype, random.OutputLayout(result.sizes))});
  }
}

}  // namespace
}  // namespace gemops::test
