// The element types of a tensor.

#ifndef GEMOPS_DEVICE_DTYPE_H_
#define GEMOPS_DEVICE_DTYPE_H_

#include <cstdint>
#include <iosfwd>
#include <string_view>
#include <type_traits>  // IWYU pragma: keep

namespace gemops {

// Every fact about a dtype follows from its row here. A bool is one byte, and
// any non-zero value is true. `digits` counts the bits of precision, and all
// finite values lie below 2^range.
// clang-format off
#define GEMOPS_FOR_EACH_DTYPE(ROW)                                                \
  /*  DType      C++ type  name        kind       digits range computed as DLPack */ \
  ROW(kBool,     bool,     "bool",     kBool,      1,    1, uint8_t, 6)           \
  ROW(kUInt8,    uint8_t,  "uint8",    kUnsigned,  8,    8, uint8_t, 1)           \
  ROW(kInt8,     int8_t,   "int8",     kSigned,    7,    7, int8_t,  0)           \
  ROW(kInt16,    int16_t,  "int16",    kSigned,   15,   15, int16_t, 0)           \
  ROW(kInt32,    int32_t,  "int32",    kSigned,   31,   31, int32_t, 0)           \
  ROW(kInt64,    int64_t,  "int64",    kSigned,   63,   63, int64_t, 0)           \
  ROW(kFloat16,  Float16,  "float16",  kFloat,    11,   16, float,   2)           \
  ROW(kBFloat16, BFloat16, "bfloat16", kFloat,     8,  128, float,   4)           \
  ROW(kFloat32,  float,    "float32",  kFloat,    24,  128, float,   2)           \
  ROW(kFloat64,  double,   "float64",  kFloat,    53, 1024, double,  2)

// These are only stored and converted: by Copy, Fill, Cat and Stack.
#define GEMOPS_FOR_EACH_STORAGE_DTYPE(ROW)                                 \
  ROW(kFloat8E4M3FN, Float8E4M3FN, "float8_e4m3fn", kFloat, 4,  9, float, 10) \
  ROW(kFloat8E5M2,   Float8E5M2,   "float8_e5m2",   kFloat, 3, 16, float, 12)
// clang-format on

enum class DType : uint8_t {
#define GEMOPS_ROW(dtype, ...) dtype,
  GEMOPS_FOR_EACH_DTYPE(GEMOPS_ROW) GEMOPS_FOR_EACH_STORAGE_DTYPE(GEMOPS_ROW)
#undef GEMOPS_ROW
};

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

// The 8-bit floats, as their bits. The first has no infinities: it ends at 448,
// and what is larger converts to that.
struct Float8E4M3FN {
  uint8_t bits;
};

struct Float8E5M2 {
  uint8_t bits;
};

namespace internal {

// One row, for the type T. Any other type is computed as itself.
template <class T>
struct ElementType {
  using Lane = T;
};

#define GEMOPS_ROW(dtype, T, name, kind, digits, range, Computed, ...) \
  template <>                                                          \
  struct ElementType<T> {                                              \
    static constexpr DType kDType = DType::dtype;                      \
    using Lane = Computed;                                             \
  };
GEMOPS_FOR_EACH_DTYPE(GEMOPS_ROW)
GEMOPS_FOR_EACH_STORAGE_DTYPE(GEMOPS_ROW)
#undef GEMOPS_ROW

struct DTypeTraits {
  enum Encoding : uint8_t { kBool, kUnsigned, kSigned, kFloat };

  std::string_view name;
  uint8_t size;
  Encoding encoding;
  int16_t digits;
  int16_t range;
  DType lane;
  uint8_t dlpack_code;
};

inline constexpr DTypeTraits kDTypeTraits[] = {
#define GEMOPS_ROW(dtype, T, name, kind, digits, range, Computed, code) \
  {name,   sizeof(T), DTypeTraits::kind,                                \
   digits, range,     ElementType<Computed>::kDType,                    \
   code},
    GEMOPS_FOR_EACH_DTYPE(GEMOPS_ROW) GEMOPS_FOR_EACH_STORAGE_DTYPE(GEMOPS_ROW)
#undef GEMOPS_ROW
        {"unknown", 1, DTypeTraits::kBool, 0, 0, DType::kBool, 0},
};

}  // namespace internal

// The dtypes that ops compute in come first, and then those only stored.
inline constexpr int kDTypeCount = static_cast<int>(DType::kFloat64) + 1;
inline constexpr int kStoredDTypeCount =
    sizeof(internal::kDTypeTraits) / sizeof(internal::DTypeTraits) - 1;

namespace internal {

constexpr bool IsKnown(DType dtype) {
  return static_cast<int>(dtype) < kStoredDTypeCount;
}

// For a known dtype.
constexpr bool IsStorageOnly(DType dtype) {
  return static_cast<int>(dtype) >= kDTypeCount;
}

constexpr const DTypeTraits& TraitsOf(DType dtype) {
  return kDTypeTraits[IsKnown(dtype) ? static_cast<int>(dtype)
                                     : kStoredDTypeCount];
}

}  // namespace internal

// Bytes in one element.
constexpr int SizeOf(DType dtype) { return internal::TraitsOf(dtype).size; }

// True for the floats of every size.
constexpr bool IsFloating(DType dtype) {
  return internal::TraitsOf(dtype).encoding == internal::DTypeTraits::kFloat;
}

// PyTorch's name for the type, such as "bfloat16".
std::string_view NameOf(DType dtype);

std::ostream& operator<<(std::ostream& stream, DType dtype);

template <class Sink>
void AbslStringify(Sink& sink, DType dtype) {
  sink.Append(NameOf(dtype));
}

// The DType of the C++ type T.
template <class T>
constexpr DType DTypeOf() {
  static_assert(
      requires { internal::ElementType<T>::kDType; },
      "T is not an element type");
  return internal::ElementType<T>::kDType;
}

// Returns `visitor(T{})`, where T is the C++ type of `dtype`, or for an 8-bit
// float that of its bits.
template <class Visitor>
constexpr decltype(auto) VisitDType(DType dtype, Visitor&& visitor) {
  switch (dtype) {
    default:
      return visitor(uint8_t{});
#define GEMOPS_ROW(dtype, T, ...) \
  case DType::dtype:              \
    return visitor(T{});
      GEMOPS_FOR_EACH_DTYPE(GEMOPS_ROW)
#undef GEMOPS_ROW
  }
}

}  // namespace gemops

#endif  // GEMOPS_DEVICE_DTYPE_H_
