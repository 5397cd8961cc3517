#include "tests/reference/number.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "gemops/device/dtype.h"

namespace gemops::reference {
namespace {

constexpr int kHalfSign = 0x8000;

int InfinityBits(FloatFormat format) {
  return (2 * format.max_exponent + 1) << format.fraction_bits;
}

// The halves are converted by arithmetic, from their definition, so as to
// share no bit trick with the library.
double DecodeHalf(int bits, FloatFormat format) {
  const int magnitude = bits & ~kHalfSign;
  if (magnitude > InfinityBits(format)) {
    return std::numeric_limits<double>::quiet_NaN();
  }
  const int binade = std::max((magnitude >> format.fraction_bits) - 1, 0);
  const int steps = magnitude - (binade << format.fraction_bits);
  const int step_exponent =
      binade + format.min_exponent() - format.fraction_bits;
  const double value = magnitude == InfinityBits(format)
                           ? std::numeric_limits<double>::infinity()
                           : std::ldexp(steps, step_exponent);
  return (bits & kHalfSign) != 0 ? -value : value;
}

uint16_t EncodeHalf(double value, FloatFormat format) {
  const int sign = std::signbit(value) ? kHalfSign : 0;
  if (std::isnan(value)) return sign | (kHalfSign - 1);
  if (std::isinf(value)) return sign | InfinityBits(format);
  if (value == 0) return sign;
  const int exponent = std::max(std::ilogb(value), format.min_exponent());
  const int steps = static_cast<int>(
      std::rint(std::ldexp(std::abs(value), format.fraction_bits - exponent)));
  const int binade = exponent - format.min_exponent();
  return sign | std::min((binade << format.fraction_bits) + steps,
                         InfinityBits(format));
}

int64_t Truncate(double value, int bits) {
  const long double limit = std::ldexp(1.0L, bits - 1);
  if (std::isnan(value)) return 0;
  return static_cast<int64_t>(
      std::clamp<long double>(value, -limit, limit - 1));
}

template <class T>
T Read(const void* data, int64_t offset) {
  T value;
  std::memcpy(&value, static_cast<const T*>(data) + offset, sizeof(T));
  return value;
}

template <class T>
void Write(T value, void* data, int64_t offset) {
  std::memcpy(static_cast<T*>(data) + offset, &value, sizeof(T));
}

}  // namespace

Kind KindOf(DType dtype) {
  if (dtype == DType::kBool) return Kind::kBool;
  return IsFloating(dtype) ? Kind::kFloat : Kind::kInt;
}

DType Promote(DType a, DType b) {
  if (a == b) return a;
  if (KindOf(a) != KindOf(b)) return KindOf(a) > KindOf(b) ? a : b;
  if (SizeOf(a) != SizeOf(b)) return SizeOf(a) > SizeOf(b) ? a : b;
  return IsFloating(a) ? DType::kFloat32 : DType::kInt16;
}

std::string Number::ToString() const {
  return is_float() ? absl::StrFormat("%.17g", real_) : absl::StrCat(integer_);
}

bool Identical(Number a, Number b) {
  if (!a.is_float()) return a.as<int64_t>() == b.as<int64_t>();
  return (a.is_nan() && b.is_nan()) ||
         std::bit_cast<uint64_t>(a.as<double>()) ==
             std::bit_cast<uint64_t>(b.as<double>());
}

Number Convert(Number value, DType dtype) {
  int64_t cell = 0;
  Store(value, dtype, &cell);
  return Load(dtype, &cell);
}

Number Load(DType dtype, const void* data, int64_t offset) {
  switch (dtype) {
    case DType::kBool:
      return Read<uint8_t>(data, offset) != 0;
    case DType::kUInt8:
      return Read<uint8_t>(data, offset);
    case DType::kInt8:
      return Read<int8_t>(data, offset);
    case DType::kInt16:
      return Read<int16_t>(data, offset);
    case DType::kInt32:
      return Read<int32_t>(data, offset);
    case DType::kInt64:
      return Read<int64_t>(data, offset);
    case DType::kFloat16:
    case DType::kBFloat16:
      return DecodeHalf(Read<uint16_t>(data, offset), FormatOf(dtype));
    case DType::kFloat32:
      return Read<float>(data, offset);
    default:
      return Read<double>(data, offset);
  }
}

void Store(Number value, DType dtype, void* data, int64_t offset) {
  if (value.is_float() && KindOf(dtype) == Kind::kInt) {
    value = Truncate(value.as<double>(), dtype == DType::kInt64 ? 64 : 32);
  }
  switch (dtype) {
    case DType::kBool:
      return Write<uint8_t>(value.is_zero() ? 0 : 1, data, offset);
    case DType::kUInt8:
    case DType::kInt8:
      return Write(static_cast<uint8_t>(value.as<int64_t>()), data, offset);
    case DType::kInt16:
      return Write(static_cast<int16_t>(value.as<int64_t>()), data, offset);
    case DType::kInt32:
      return Write(static_cast<int32_t>(value.as<int64_t>()), data, offset);
    case DType::kInt64:
      return Write(value.as<int64_t>(), data, offset);
    case DType::kFloat16:
    case DType::kBFloat16:
      // Through float32, with two roundings, as PyTorch goes.
      return Write(EncodeHalf(value.as<float>(), FormatOf(dtype)), data,
                   offset);
    case DType::kFloat32:
      return Write(value.as<float>(), data, offset);
    default:
      return Write(value.as<double>(), data, offset);
  }
}

double FloatFormat::epsilon() const { return std::ldexp(1, -fraction_bits); }

double FloatFormat::max() const {
  return std::ldexp(2 - epsilon(), max_exponent);
}

double FloatFormat::denorm_min() const {
  return std::ldexp(1, min_exponent() - fraction_bits);
}

double FloatFormat::ulp(long double value) const {
  return std::ldexp(
      1, std::max(std::ilogb(value), min_exponent()) - fraction_bits);
}

FloatFormat FormatOf(DType dtype) {
  switch (dtype) {
    case DType::kFloat16:
      return {.fraction_bits = 10, .max_exponent = 15};
    case DType::kBFloat16:
      return {.fraction_bits = 7, .max_exponent = 127};
    case DType::kFloat32:
      return {.fraction_bits = 23, .max_exponent = 127};
    default:
      return {.fraction_bits = 52, .max_exponent = 1023};
  }
}

}  // namespace gemops::reference
