// NVRTC has no standard library and, without a toolkit, no CUDA headers. This
// stands in for the little of them that the kernels' headers use.
//
// CCCL's cuda::std would serve, but NVRTC's package does not bring it. The same
// headers of CCCL 3.0 are 351 files of 1.5 MB to embed, add over half a second
// to each kernel's compilation, and lack string_view.

#ifndef GEMOPS_FUSE_CUDA_STANDARD_CUH_
#define GEMOPS_FUSE_CUDA_STANDARD_CUH_

// NVRTC has no __COUNTER__ either. Functors go by name here, so their numbers
// need only differ.
#define __COUNTER__ __LINE__

// clang-format off
using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long;
using uintptr_t = unsigned long;

namespace std {

enum class byte : unsigned char {};
class ostream;

template <class A, class B> constexpr bool is_same_v = false;
template <class A> constexpr bool is_same_v<A, A> = true;
template <class T, class... All> constexpr bool kIsAmong = (is_same_v<const T, const All> || ...);
template <class T> constexpr bool is_floating_point_v = kIsAmong<T, float, double>;
template <class T> constexpr bool is_integral_v = kIsAmong<T, bool, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t>;
template <class T> constexpr bool is_arithmetic_v = is_floating_point_v<T> || is_integral_v<T>;

template <bool kFirst, class A, class B> struct conditional { using type = A; };
template <class A, class B> struct conditional<false, A, B> { using type = B; };
template <bool kFirst, class A, class B> using conditional_t = typename conditional<kFirst, A, B>::type;
template <class T> using make_signed_t = conditional_t<sizeof(T) == 8, int64_t, conditional_t<sizeof(T) == 4, int32_t, conditional_t<sizeof(T) == 2, int16_t, int8_t>>>;

template <class T, T... kEach> struct integer_sequence {};
template <class T, int kLeft, T... kEach> struct Counting : Counting<T, kLeft - 1, kLeft - 1, kEach...> {};
template <class T, T... kEach> struct Counting<T, 0, kEach...> { using type = integer_sequence<T, kEach...>; };
template <class T, int kCount> using make_integer_sequence = typename Counting<T, kCount>::type;
template <size_t... kEach> using index_sequence = integer_sequence<size_t, kEach...>;
template <int kCount> using make_index_sequence = make_integer_sequence<size_t, kCount>;

template <class T> struct numeric_limits {
  static constexpr int digits = 8 * sizeof(T) - (T(-1) < T(0));
  static constexpr T max() { return static_cast<T>(~0UL >> (64 - digits)); }
  static constexpr T min() { return static_cast<T>(~max()); }
};
template <> struct numeric_limits<float> {
  static constexpr int digits = 24, max_exponent = 128;
  static constexpr float min() { return 0x1p-126F; }
  static constexpr float max() { return 0x1.fffffep127F; }
  static constexpr float infinity() { return __builtin_bit_cast(float, 0x7F800000); }
  static constexpr float quiet_NaN() { return __builtin_bit_cast(float, 0x7FC00000); }
};
template <> struct numeric_limits<double> {
  static constexpr int digits = 53, max_exponent = 1024;
  static constexpr double min() { return 0x1p-1022; }
  static constexpr double max() { return 0x1.fffffffffffffp1023; }
  static constexpr double infinity() { return __builtin_bit_cast(double, 0x7FF0L << 48); }
  static constexpr double quiet_NaN() { return __builtin_bit_cast(double, 0x7FF8L << 48); }
};

namespace numbers {
constexpr double inv_pi = 0.318309886183790671538;
constexpr double inv_sqrtpi = 0.564189583547756286948;
constexpr double ln2 = 0.693147180559945309417;
constexpr double log10e = 0.434294481903251827651;
constexpr double log2e = 1.442695040888963407360;
constexpr double pi = 3.141592653589793238463;
constexpr double sqrt2 = 1.414213562373095048802;
}  // namespace numbers

template <class T, size_t N> struct array {
  constexpr T& operator[](size_t i) { return elements[i]; }
  constexpr const T& operator[](size_t i) const { return elements[i]; }
  T elements[N];
};

class string_view {
 public:
  constexpr string_view() = default;
  constexpr string_view(const char* text) : data_(text) { while (text[size_] != 0) ++size_; }
  constexpr size_t size() const { return size_; }
  constexpr void remove_prefix(size_t count) { data_ += count; size_ -= count; }
  constexpr string_view substr(size_t start, size_t count = ~0UL) const {
    string_view part = *this;
    part.remove_prefix(start);
    if (count < part.size_) part.size_ = count;
    return part;
  }
  constexpr size_t find(char wanted) const {
    for (size_t i = 0; i < size_; ++i) if (data_[i] == wanted) return i;
    return ~0UL;
  }
  constexpr size_t find_first_of(string_view set, bool is_in = true) const {
    for (size_t i = 0; i < size_; ++i) if ((set.find(data_[i]) != ~0UL) == is_in) return i;
    return ~0UL;
  }
  constexpr size_t find_first_not_of(string_view set) const { return find_first_of(set, false); }

 private:
  const char* data_ = nullptr;
  size_t size_ = 0;
};

inline int bit_width(uint32_t a) { return 32 - __clz(a); }

using ::acos, ::asin, ::asinh, ::atan, ::atan2, ::copysign, ::cos, ::erf, ::exp, ::exp2, ::fabs, ::floor, ::fma,
    ::fmod, ::frexp, ::hypot, ::log, ::log10, ::log1p, ::log2, ::logb, ::memcpy, ::pow, ::rint, ::signbit, ::sin,
    ::sqrt, ::tan, ::trunc;

}  // namespace std

using __half2_raw = uint32_t;
using __nv_bfloat162_raw = uint32_t;

inline uint16_t __ushort_as_half(uint16_t bits) { return bits; }

inline float __half2float(uint16_t bits) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(bits));
  return wide;
}

inline uint32_t __floats2half2_rn(float low, float high) {
  uint32_t pair;
  asm("{.reg .f16 l, h; cvt.rn.f16.f32 l, %1; cvt.rn.f16.f32 h, %2; mov.b32 %0, {l, h};}" : "=r"(pair) : "f"(low), "f"(high));
  return pair;
}

inline uint32_t __floats2bfloat162_rn(float low, float high) {
#if __CUDA_ARCH__ >= 800
  uint32_t pair;
  asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(low), "f"(high));
  return pair;
#else
  const auto round = [](float a) {
    const uint32_t bits = __float_as_uint(a);
    return a != a ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
  };
  return round(low) | round(high) << 16;
#endif
}
// clang-format on

#endif  // GEMOPS_FUSE_CUDA_STANDARD_CUH_
