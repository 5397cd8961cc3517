#include "gemops/device/dtype.h"

#include <cmath>
#include <cstdint>
#include <limits>
#include <sstream>
#include <string>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "tests/reference/number.h"
#include "tests/support/array.h"

namespace gemops::test {
namespace {

TEST(DTypeTest, NamesArePyTorchs) {
  std::string names;
  for (const DType dtype : kAllDTypes) absl::StrAppend(&names, dtype, " ");
  EXPECT_EQ(
      names,
      "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 ");
}

TEST(DTypeTest, PrintsToStreamsAsDevicesDo) {
  std::ostringstream text;
  text << kBFloat16 << " on " << Device::Cpu();
  EXPECT_EQ(text.str(), "bfloat16 on cpu");
}

TEST(DTypeTest, VisitsTheMatchingType) {
  for (const DType dtype : kAllDTypes) {
    VisitDType(dtype, [&]<class T>(T) {
      EXPECT_EQ(DTypeOf<T>(), dtype);
      EXPECT_EQ(static_cast<int>(sizeof(T)), SizeOf(dtype));
    });
  }
}

// Tries each value, and the floats at and beside its tie with the next.
template <class Half>
void ExpectConvertsAsTheReference() {
  constexpr DType kDType = DTypeOf<Half>();
  const Array all = EveryBitPattern(kDType);
  for (int64_t bits = 0; bits < 65535; ++bits) {
    const Number value = all.Get({bits});
    ASSERT_TRUE(
        Identical(static_cast<float>(all.view().data<Half>()[bits]), value))
        << bits;
    const double tie =
        (value.as<double>() + all.Get({bits + 1}).as<double>()) / 2;
    for (const double wide : {value.as<double>(), tie, tie * (1 - 0x1p-23),
                              tie * (1 + 0x1p-23), tie * 1.001}) {
      const Half half(static_cast<float>(wide));
      ASSERT_TRUE(Identical(reference::Load(kDType, &half),
                            reference::Convert(wide, kDType)))
          << wide;
    }
  }
}

TEST(DTypeTest, Float16Converts) {
  EXPECT_EQ(Float16(1).bits, 0x3C00);
  EXPECT_EQ(Float16(65519).bits, 0x7BFF);
  EXPECT_EQ(Float16(65520).bits, 0x7C00);
  ExpectConvertsAsTheReference<Float16>();
}

TEST(DTypeTest, BFloat16Converts) {
  EXPECT_EQ(BFloat16(1).bits, 0x3F80);
  ExpectConvertsAsTheReference<BFloat16>();
}

TEST(DTypeTest, TraitsAgreeWithTheTypes) {
  for (int index = 0; index < kDTypeCount; ++index) {
    const auto dtype = static_cast<DType>(index);
    const internal::DTypeTraits& traits = internal::TraitsOf(dtype);
    VisitDType(dtype, [&]<class T>(T) {
      using Limits = std::numeric_limits<T>;
      if constexpr (Limits::is_specialized) {
        EXPECT_EQ(traits.digits, Limits::digits) << dtype;
        EXPECT_EQ(traits.range,
                  Limits::is_integer ? Limits::digits : Limits::max_exponent)
            << dtype;
      } else {
        const float step = std::ldexp(1.0F, 1 - traits.digits);
        EXPECT_EQ(static_cast<float>(T(1 + step)), 1 + step) << dtype;
        EXPECT_EQ(static_cast<float>(T(1 + step / 2)), 1) << dtype;
      }
    });
  }
}

}  // namespace
}  // namespace gemops::test
