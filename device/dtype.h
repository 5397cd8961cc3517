// The element types of a tensor.

#ifndef GEMOPS_DEVICE_DTYPE_H_
#define GEMOPS_DEVICE_DTYPE_H_

#include <cstdint>
#include <iosfwd>
#include <string_view>
#include <type_traits>

namespace gemops {

enum class DType : uint8_t {
  kBool,  // One byte; any non-zero value is true.
  kUInt8,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
};

inline constexpr int kDTypeCount = static_cast<int>(DType::kFloat64) + 1;

// Bytes in one element.
constexpr int SizeOf(DType dtype) {
  // A hex digit for each dtype, from the right: no branch and no table to load.
  return 0x111111'8422'842111 >> (4 * (static_cast<int>(dtype) % 16)) & 0xF;
}

// True for float16, bfloat16, float32 and float64.
constexpr bool IsFloating(DType dtype) { return dtype >= DType::kFloat16; }

// PyTorch's name for the type, such as "bfloat16".
std::string_view NameOf(DType dtype);

std::ostream& operator<<(std::ostream& stream, DType dtype);

template <class Sink>
void AbslStringify(Sink& sink, DType dtype) {
  sink.Append(NameOf(dtype));
}

// The two 16-bit floats, for storage only. Construction rounds to the nearest
// value, ties to even; conversion to float is exact.
struct Float16 {
  Float16() = default;
  explicit Float16(float value);
  explicit operator float() const;

  uint16_t bits;
};

struct BFloat16 {
  BFloat16() = default;
  explicit BFloat16(float value);
  explicit operator float() const;

  uint16_t bits;
};

// The DType of the C++ type T.
template <class T>
constexpr DType DTypeOf() {
  if constexpr (std::is_same_v<T, bool>) {
    return DType::kBool;
  } else if constexpr (std::is_same_v<T, uint8_t>) {
    return DType::kUInt8;
  } else if constexpr (std::is_same_v<T, int8_t>) {
    return DType::kInt8;
  } else if constexpr (std::is_same_v<T, int16_t>) {
    return DType::kInt16;
  } else if constexpr (std::is_same_v<T, int32_t>) {
    return DType::kInt32;
  } else if constexpr (std::is_same_v<T, int64_t>) {
    return DType::kInt64;
  } else if constexpr (std::is_same_v<T, Float16>) {
    return DType::kFloat16;
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return DType::kBFloat16;
  } else if constexpr (std::is_same_v<T, float>) {
    return DType::kFloat32;
  } else {
    static_assert(std::is_same_v<T, double>, "T is not an element type");
    return DType::kFloat64;
  }
}

// Returns `visitor(T{})`, where T is the C++ type of `dtype`.
template <class Visitor>
constexpr decltype(auto) VisitDType(DType dtype, Visitor&& visitor) {
  switch (dtype) {
    case DType::kBool:
      return visitor(bool{});
    case DType::kUInt8:
      return visitor(uint8_t{});
    case DType::kInt8:
      return visitor(int8_t{});
    case DType::kInt16:
      return visitor(int16_t{});
    case DType::kInt32:
      return visitor(int32_t{});
    case DType::kInt64:
      return visitor(int64_t{});
    case DType::kFloat16:
      return visitor(Float16{});
    case DType::kBFloat16:
      return visitor(BFloat16{});
    case DType::kFloat32:
      return visitor(float{});
    default:
      return visitor(double{});
  }
}

}  // namespace gemops

#endif  // GEMOPS_DEVICE_DTYPE_H_
