#include <cmath>
#include <cstdint>
#include <vector>

#include "gemops/ops/transfer.h"
#include "gemops/shape/cat.h"
#include "gemops/shape/copy.h"
#include "gemops/shape/fill.h"
#include "gemops/shape/flip.h"
#include "tests/support/harness.h"

namespace gemops::test {
namespace {

class Float8Test : public OpTest {
 protected:
  // `values` as `dtype`, converted on the stream's device.
  template <class To, class From>
  std::vector<To> Converted(const std::vector<From>& values) const {
    const Tensor source =
        ToDevice(stream(), View(values.data(), {std::ssize(values)})).value();
    return Fetch<To>(Copy(stream(), source, DTypeOf<To>()).value());
  }

  template <class T>
  std::vector<T> Fetch(const View& view) const {
    const Tensor host = ToHost(stream(), view).value();
    return {host.data<T>(), host.data<T>() + host.numel()};
  }

  // Each finite value converts to itself, and the points between to the nearer.
  template <class T>
  void ExpectRoundsToNearestEven(int fraction_bits, int least_exponent,
                                 int codes) const {
    std::vector<double> sizes;
    std::vector<T> all;
    for (int code = 0; code < codes; ++code) {
      const int binade = code >> fraction_bits;
      const double fraction =
          std::ldexp(code - (binade << fraction_bits), -fraction_bits);
      sizes.push_back(
          binade == 0 ? std::ldexp(fraction, least_exponent)
                      : std::ldexp(1 + fraction, least_exponent + binade - 1));
      all.push_back({static_cast<uint8_t>(code)});
    }
    EXPECT_EQ(Converted<double>(all), sizes);

    std::vector<float> values;
    std::vector<int> right;
    for (int code = 0; code + 1 < codes; ++code) {
      const auto tie = static_cast<float>((sizes[code] + sizes[code + 1]) / 2);
      values.insert(values.end(), {static_cast<float>(-sizes[code]),
                                   std::nextafter(tie, 0.0F), tie,
                                   std::nextafter(tie, 1e9F)});
      right.insert(right.end(), {code + 128, code, code + code % 2, code + 1});
    }
    EXPECT_EQ(Codes(Converted<T>(values)), right);
  }

  template <class T>
  static std::vector<int> Codes(const std::vector<T>& elements) {
    std::vector<int> codes;
    codes.reserve(elements.size());
    for (const T element : elements) codes.push_back(element.bits);
    return codes;
  }
};
GEMOPS_ON_ALL_BACKENDS(Float8Test);

TEST_P(Float8Test, RoundsToNearestEven) {
  ExpectRoundsToNearestEven<Float8E4M3FN>(3, -6, 127);
  ExpectRoundsToNearestEven<Float8E5M2>(2, -14, 124);
}

TEST_P(Float8Test, Edges) {
  const std::vector<float> values = {61000, 61440, -1e6, INFINITY, NAN, 1e-40};
  const auto wide = Converted<Float8E5M2>(values);
  EXPECT_EQ(Codes(wide), (std::vector{0x7B, 0x7C, 0xFC, 0x7C, 0x7F, 0}));
  const std::vector saturated = {0x7E, 0x7E, 0xFE, 0x7E, 0x7F, 0};
  EXPECT_EQ(Codes(Converted<Float8E4M3FN>(values)), saturated);
  EXPECT_EQ(Codes(Converted<Float8E4M3FN>(wide)), saturated);
  EXPECT_EQ(View(wide.data(), {6}).ToString(),
            "float8_e5m2[6] [57344, inf, -inf, inf, nan, 0]");
  const std::vector<float> back = Converted<float>(wide);
  EXPECT_EQ(back[2], -INFINITY);
  EXPECT_TRUE(std::isnan(back[4]));
  EXPECT_EQ(
      Converted<int32_t>(Converted<Float8E4M3FN>(std::vector<int64_t>{17, -3})),
      (std::vector{16, -3}));
}

TEST_P(Float8Test, IsFilledAndJoinedButNotComputed) {
  const Tensor ones = Fill(stream(), 1, kFloat8E4M3FN, {2}).value();
  const Tensor twos = Fill(stream(), -2.0, kFloat8E4M3FN, {1}).value();
  EXPECT_EQ(Codes(Fetch<Float8E4M3FN>(Cat(stream(), {ones, twos}).value())),
            (std::vector{0x38, 0x38, 0xC0}));
  const Tensor other = Fill(stream(), 1, kFloat32, {2}).value();
  EXPECT_TRUE(
      Fails(Cat(stream(), {ones, other}), kInvalidArgument, {"float8_e4m3fn"}));
  EXPECT_TRUE(Fails(Fill(stream(), 449, kFloat8E4M3FN, {1}), kInvalidArgument,
                    {"449"}));
  EXPECT_TRUE(Fails(gemops::Flip(stream(), ones, {0}), kUnimplemented,
                    {"only stored"}));
}

}  // namespace
}  // namespace gemops::test
