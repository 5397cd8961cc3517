#include "tests/reduce/calls.h"
#include "tests/reduce/reduction_suite.h"

namespace gemops::test {
namespace {

constexpr Reduction kArgmin = {"Argmin",
                               [](const Array& input, DimSpan, bool keepdim) {
                                 return ArgminOf(input, {}, keepdim);
                               },
                               Reduction::kNoDim, /*has_identity=*/false,
                               /*takes_bool=*/false};
constexpr Reduction kArgminAlong = {"ArgminAlong", ArgminOf, Reduction::kOneDim,
                                    /*has_identity=*/false,
                                    /*takes_bool=*/false};
GEMOPS_FOR_ROWS(Argmin, ReductionSuite, testing::Values(kArgmin, kArgminAlong));

class ArgminTest : public OpTest {};
GEMOPS_ON_ALL_BACKENDS(ArgminTest);

TEST_P(ArgminTest, TheFirstLeastOrNaNWins) {
  ExpectResult(ArgminOf(Vector(kInt8, {3, -128, -128})), ZeroDim(kInt64, 1));
  ExpectResult(ArgminOf(Vector(kFloat64, {0.0, -0.0})), ZeroDim(kInt64, 0));
  ExpectResult(ArgminOf(Vector(kBFloat16, {-kInf, 1, kNaN}), {0}),
               ZeroDim(kInt64, 2));
}

TEST_P(ArgminTest, Refusals) {
  ExpectError(ArgminOf(Vector(kBool, {true}), {0}), kUnimplemented, {"bool"});
  ExpectError(ArgminOf(Ones({2, 0}), {1}), kOutOfRange, {"empty"});
}

}  // namespace
}  // namespace gemops::test
