#include <cstdint>

#include "tests/reduce/calls.h"
#include "tests/reduce/reduction_suite.h"

namespace gemops::test {
namespace {

constexpr Reduction kArgmax = {"Argmax",
                               [](const Array& input, DimSpan, bool keepdim) {
                                 return ArgmaxOf(input, {}, keepdim);
                               },
                               Reduction::kNoDim, /*has_identity=*/false,
                               /*takes_bool=*/false};
constexpr Reduction kArgmaxAlong = {"ArgmaxAlong", ArgmaxOf, Reduction::kOneDim,
                                    /*has_identity=*/false,
                                    /*takes_bool=*/false};
GEMOPS_FOR_ROWS(Argmax, ReductionSuite, testing::Values(kArgmax, kArgmaxAlong));

class ArgmaxTest : public OpTest {};
GEMOPS_ON_ALL_BACKENDS(ArgmaxTest);

TEST_P(ArgmaxTest, TheFirstGreatestOrNaNWins) {
  ExpectResult(
      ArgmaxOf(Values(kFloat32, {2, 3}, {1, 5, 5, kInf, kNaN, kNaN}), {1}),
      Vector(kInt64, {1, 1}));
}

TEST_P(ArgmaxTest, CountsInRowMajorOrderWhateverTheLayout) {
  for (const Arrangement arrangement : {kTransposed, kPadded, kChannelsLast}) {
    const Array input(kFloat32, Arrange({40, 30, 200}, arrangement));
    input.Fill([](int64_t i) { return i >= 12345 && i % 7 == 4; });
    ExpectResult(ArgmaxOf(input, {}, /*keepdim=*/true),
                 Full(kInt64, {1, 1, 1}, 12345));
  }
}

TEST_P(ArgmaxTest, Refusals) {
  ExpectError(ArgmaxOf(Vector(kBool, {true})), kUnimplemented, {"bool"});
  ExpectError(ArgmaxOf(Ones({0})), kOutOfRange, {"empty"});
  ExpectRefused(ArgmaxOf(Ones({2})), {ZeroDim(kInt32, 0)}, {"int32", "int64"});
}

}  // namespace
}  // namespace gemops::test
