// Literal values of what no formula covers: edges, and ops of a form of their
// own.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <vector>

#include "gemops/loss/losses.h"
#include "gemops/ops/transfer.h"
#include "gemops/pointwise/activations.h"
#include "gemops/pointwise/gates.h"
#include "gemops/pointwise/power.h"
#include "gemops/pointwise/rounding.h"
#include "tests/support/harness.h"

namespace gemops::test {
namespace {

class ActivationsTest : public OpTest {
 protected:
  Tensor On(const Array& array) const {
    return ToDevice(stream(), array.view()).value();
  }

  void Expect(const absl::StatusOr<Tensor>& result, const Array& literal,
              std::optional<double> tolerance = std::nullopt) const {
    ASSERT_OK(result);
    reference::Expected expected = reference::Same(literal.view());
    expected.at = [&](DimSpan index) {
      return reference::Element{literal.Get(index), tolerance};
    };
    EXPECT_OK(reference::Check(expected, ToHost(stream(), *result).value()));
  }
};
GEMOPS_ON_ALL_BACKENDS(ActivationsTest);

Array Floats(absl::Span<const Number> values) {
  return Vector(kFloat32, values);
}

TEST_P(ActivationsTest, FarFromZero) {
  const Tensor far = On(Floats({-kInf, -200, 200, 3e38, kInf}));
  Expect(Sigmoid(stream(), far), Floats({0, 0, 1, 1, 1}));
  Expect(Silu(stream(), far), Floats({kNaN, -0.0, 200, 3e38, kInf}));
  for (const GeluForm form : {GeluForm::kExact, GeluForm::kTanh}) {
    Expect(Gelu(stream(), far, form), Floats({kNaN, -0.0, 200, 3e38, kInf}));
  }
  Expect(LogSigmoid(stream(), far), Floats({-kInf, -200, 0, 0, 0}), 0);
}

// The CPU looks these up in a table when there are millions.
TEST_P(ActivationsTest, ManyHalvesGiveTheBitsOfAFew) {
  const Stream& on = stream();
  if (!on.device().is_cpu()) GTEST_SKIP();
  using Op = std::function<absl::Status(View, View, MutableView)>;
  std::vector<Op> ops = {[&](const auto&, const auto& a, const auto& out) {
                           return SiluInto(on, a, out);
                         },
                         [&](const auto& g, const auto& a, const auto& out) {
                           return SiluBackwardInto(on, g, a, out);
                         }};
  for (const GeluForm form : {GeluForm::kExact, GeluForm::kTanh}) {
    ops.emplace_back([&on, form](const auto&, const auto& a, const auto& out) {
      return GeluInto(on, a, form, out);
    });
    ops.emplace_back(
        [&on, form](const auto& g, const auto& a, const auto& out) {
          return GeluBackwardInto(on, g, a, form, out);
        });
  }
  // The rows start anywhere in a cache line, and have gaps between them.
  constexpr int64_t kRows = 1400, kColumns = 3001, kPitch = 3003;
  std::vector<uint16_t> inputs(kRows * kPitch), grads(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    inputs[i] = i;
    grads[i] = i * 7919 % 65521;
  }
  for (const DType dtype : kHalves) {
    const auto rows = [&](std::vector<uint16_t>& bits, int64_t first,
                          int64_t count) {
      return MutableView(&bits[first * kPitch], dtype, {count, kColumns},
                         {kPitch, 1});
    };
    // Which NaN a sum of two gives is the compiler's choice, loop by loop.
    const auto one_nan = [&](uint16_t bits) {
      const int infinity = dtype == DType::kFloat16 ? 0x7C00 : 0x7F80;
      return (bits & 0x7FFF) > infinity ? 0x7FFF : bits;
    };
    for (const Op& op : ops) {
      std::vector<uint16_t> few = inputs, many = inputs;
      for (int64_t r = 0; r < kRows; r += 100) {
        ASSERT_OK(
            op(rows(grads, r, 100), rows(inputs, r, 100), rows(few, r, 100)));
      }
      const MutableView in_place = rows(many, 0, kRows);
      ASSERT_OK(op(rows(grads, 0, kRows), in_place, in_place));
      EXPECT_TRUE(std::ranges::equal(many, few, {}, one_nan, one_nan))
          << dtype << ", op " << &op - ops.data();
    }
  }
}

TEST_P(ActivationsTest, GluAndItsGradient) {
  const double third = std::log(3.0);  // Its sigmoid is 3/4.
  const Tensor a = On(Values(kFloat32, {2, 2}, {8, 0, -4, third}));
  Expect(Glu(stream(), a), Values(kFloat32, {2, 1}, {4, -3}), 1e-6);
  Expect(GluBackward(stream(), On(Values(kFloat32, {2, 1}, {1, 2})), a),
         Values(kFloat32, {2, 2}, {0.5, 2, 1.5, -1.5}), 1e-6);
  Expect(LogSigmoid(stream(), On(Floats({third}))), Floats({std::log(0.75)}),
         1e-7);
  EXPECT_TRUE(
      Fails(Glu(stream(), On(Ones({3}))), kInvalidArgument, {"glu: ", "[3]"}));
  EXPECT_TRUE(
      Fails(GluBackward(stream(), a, a), kInvalidArgument, {"grad has sizes"}));
}

TEST_P(ActivationsTest, PowersOfNumbers) {
  const Tensor bases = On(Floats({-0.0, -kInf, 6.25}));
  Expect(Pow(stream(), bases, On(Floats({0.5, 0.5, 0.5}))),
         Floats({0, kInf, 2.5}));
  Expect(Pow(stream(), bases, 0.5), Floats({-0.0, kNaN, 2.5}));
  Expect(Pow(stream(), bases, 1), Floats({-0.0, -kInf, 6.25}));
  Expect(Pow(stream(), bases, 3), Floats({-0.0, -kInf, 244.140625}));
  Expect(Pow(stream(), bases, -2), Floats({kInf, 0, 1 / 39.0625}));
  const Tensor ints = On(Vector(kInt8, {-3, 12}));
  Expect(Pow(stream(), ints, 2), Vector(kInt8, {9, -112}));
  EXPECT_TRUE(Fails(Pow(stream(), ints, -1), kInvalidArgument, {"negative"}));
}

TEST_P(ActivationsTest, RoundsToPlacesAndMakesFinite) {
  const Tensor a = On(Floats({1250, 0.375, -2.5}));
  Expect(Round(stream(), a, 2), Floats({1250, 0.38, -2.5}));
  Expect(Round(stream(), a, -2), Floats({1200, 0, -0.0}));
  Expect(NanToNum(stream(), On(Vector(kFloat16, {kNaN, kInf, -kInf}))),
         Vector(kFloat16, {0, 65504, -65504}));
}

TEST_P(ActivationsTest, HalfLossesAreSummedWide) {
  // The first square alone is past float16's range.
  const Tensor input = On(Vector(kFloat16, {300, 0, 0, 0}));
  Expect(MseLoss(stream(), input, 0), ZeroDim(kFloat16, 22500));
  Expect(HuberLoss(stream(), input, 1, LossReduction::kSum),
         ZeroDim(kFloat16, 300));
  Expect(MseLossBackward(stream(), 2, input, 0),
         Vector(kFloat16, {300, 0, 0, 0}));
  EXPECT_TRUE(Fails(HuberLoss(stream(), input, 0, LossReduction::kSum, 0),
                    kInvalidArgument, {"delta"}));
}

}  // namespace
}  // namespace gemops::test
