// Flip, Roll, Tril, Triu, ConstantPadNd and Arange.

#include <tuple>
#include <vector>

#include "gemops/shape/arange.h"
#include "gemops/shape/flip.h"
#include "gemops/shape/pad.h"
#include "gemops/shape/roll.h"
#include "gemops/shape/triangle.h"
#include "tests/support/generate.h"
#include "tests/support/harness.h"

namespace gemops::test {
namespace {

// A call of an op that takes `x` and then `arguments`.
template <class Allocate, class Into, class Oracle, class... Arguments>
Call MoveOf(const char* op, Allocate allocate, Into into, Oracle oracle,
            const Array& x, const Arguments&... arguments) {
  return CallOfForms(
      op, {x}, allocate, into,
      [=](Views in) { return std::tuple(in[0], arguments...); }, oracle);
}

Call FlipOf(const Array& x, const Dims& dims) {
  return MoveOf("flip", gemops::Flip, FlipInto, reference::Flip, x, dims);
}

Call RollOf(const Array& x, const Dims& shifts, const Dims& dims) {
  return MoveOf("roll", Roll, RollInto, reference::Roll, x, shifts, dims);
}

Call PadOf(const Array& x, const Dims& pad, int value) {
  return MoveOf("constant_pad_nd", ConstantPadNd, ConstantPadNdInto,
                reference::Pad, x, pad, value);
}

Call TriangleOf(const Array& x, bool upper, int64_t diagonal) {
  return MoveOf(
      upper ? "triu" : "tril", upper ? Triu : Tril, upper ? TriuInto : TrilInto,
      [upper](const View& in, int64_t at) {
        return reference::Triangle(in, upper, at);
      },
      x, diagonal);
}

Call ArangeOf(Number start, Number end, Number step,
              std::optional<DType> dtype = std::nullopt) {
  return {.op = "arange",
          .arguments = "",
          .inputs = {},
          .allocate =
              [=](const Stream& stream, Views) {
                return AsTensors(Arange(stream, AsScalar(start), AsScalar(end),
                                        AsScalar(step), dtype));
              },
          .into =
              [=](const Stream& stream, Views, Outputs out) {
                return ArangeInto(stream, AsScalar(start), AsScalar(end),
                                  AsScalar(step), out[0]);
              },
          .reference =
              [=](Views, std::optional<DType> out) {
                return Expectations{
                    reference::Arange(start, end, step, out ? out : dtype)};
              }};
}

class MovesTest : public OpTest {};
GEMOPS_ON_ALL_BACKENDS(MovesTest);

TEST_P(MovesTest, Literals) {
  const Array x = Iota(kInt16, Arrange({2, 3}));
  const auto matrix = [](int64_t columns, absl::Span<const Number> values) {
    return Values(kInt16, {2, columns}, values);
  };
  ExpectResult(FlipOf(x, {-1}), matrix(3, {2, 1, 0, 5, 4, 3}));
  ExpectResult(RollOf(x, {1}, {1}), matrix(3, {2, 0, 1, 5, 3, 4}));
  ExpectResult(RollOf(x, {-2}, {}), matrix(3, {2, 3, 4, 5, 0, 1}));
  ExpectResult(TriangleOf(x, /*upper=*/true, 1), matrix(3, {0, 1, 2, 0, 0, 5}));
  ExpectResult(TriangleOf(x, /*upper=*/false, 0),
               matrix(3, {0, 0, 0, 3, 4, 0}));
  ExpectResult(TriangleOf(x, /*upper=*/true, INT64_MIN), x);
  ExpectResult(PadOf(x, {2, -1}, 9), matrix(4, {9, 9, 0, 1, 9, 9, 3, 4}));
  ExpectResult(ArangeOf(5, -2, -3), Vector(kInt64, {5, 2, -1}));
  ExpectResult(ArangeOf(0, 1, 0.4), Vector(kFloat32, {0, 0.4, 0.8}));
}

TEST_P(MovesTest, Refusals) {
  const Array x = Ones({2, 3});
  ExpectError(FlipOf(x, {1, -1}), kInvalidArgument, {"twice"});
  ExpectError(FlipOf(x, {2}), kOutOfRange);
  ExpectError(RollOf(x, {1, 2}, {0}), kInvalidArgument, {"2 shifts"});
  ExpectError(TriangleOf(Ones({3}), true, 0), kInvalidArgument, {"2 dims"});
  ExpectError(PadOf(x, {1}, 0), kInvalidArgument, {"[1]"});
  ExpectError(PadOf(x, {-2, -2}, 0), kInvalidArgument, {"cut more"});
  ExpectError(PadOf(x, {INT64_MAX, 1}, 0), kInvalidArgument, {"overflows"});
  ExpectError(ArangeOf(0, 1, 0), kInvalidArgument, {"never"});
  ExpectError(ArangeOf(0, kInf, 1), kInvalidArgument, {"too many"});
  ExpectRefused(FlipOf(x, {0}), {x}, {"overlap"});
}

TEST_P(MovesTest, RollIsChannelsLastOnlyIfEveryDimMoves) {
  const Array x = Iota(kInt16, Arrange({2, 3, 4, 5}, kChannelsLast));
  ExpectNewMatch(RollOf(x, {1, 2}, {2, 3}), Dims{60, 1, 15, 3});
  for (const Call& call : {RollOf(x, {0}, {2}), RollOf(x, {-8}, {2}),
                           RollOf(x, {1, 0}, {2, 3}), RollOf(x, {1}, {})}) {
    ExpectNewMatch(call, Dims{60, 20, 5, 1});
  }
}

TEST_P(MovesTest, ArangeIntoAnyDTypeAndStride) {
  for (const DType dtype : kAllDTypes) {
    if (dtype == kBool) continue;
    for (const Arrangement out : {kRowMajor, kStepped, kFlipped}) {
      ExpectMatch(ArangeOf(-7, 70000, 3, dtype), out);
      if (IsFloating(dtype)) ExpectMatch(ArangeOf(0.5, -300, -0.1, dtype), out);
    }
  }
}

TEST_P(MovesTest, AnyLayout) {
  for (int seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    Generator random(seed);
    const int rank = seed < 20 ? 3 : static_cast<int>(random.Between(2, 4));
    const Dims sizes = seed < 20
                           ? Dims{2, seed < 1 ? 1100 : 37, seed < 1 ? 1024 : 48}
                           : random.Sizes(rank, 3000);
    const DType dtype =
        seed < 1 ? kFloat32 : kAllDTypes[seed % kAllDTypes.size()];
    const Array x = random.Data(
        dtype, seed < 20 ? Arrange(sizes) : random.InputLayout(sizes),
        Mix::kWild);
    const auto any_dim = [&] { return random.Between(-rank, rank - 1); };
    const auto shift = [&] { return random.Between(-40, 40); };
    const Call triangle = TriangleOf(x, seed % 2 == 0, random.Between(-9, 9));
    for (const Call& call :
         {triangle, FlipOf(x, {any_dim()}),
          RollOf(x, {shift(), shift()}, {any_dim(), any_dim()}),
          RollOf(x, {shift()}, {}),
          PadOf(x,
                {random.Between(-std::min<int64_t>(sizes.back(), 2), 3), 1, 0,
                 seed % 3},
                1)}) {
      const Dims result = call.Expect()[0].sizes;
      ExpectMatch(call,
                  {Blank(dtype, seed < 20 ? Arrange(result)
                                          : random.OutputLayout(result))});
    }
    if (seed < 20) ExpectMatch(triangle, {x});
  }
}

}  // namespace
}  // namespace gemops::test
