// The vocabulary that an op's arithmetic is written in, for single values.
//
// It is Highway's, plus a few words of our own. On a GPU a "vector" is one
// thread's value and a mask is a bool; cpu/lanes-inl.h has the same words for
// real vectors. Integer arithmetic wraps, and nothing is fused unasked.

#ifndef GEMOPS_DEVICE_LANES_H_
#define GEMOPS_DEVICE_LANES_H_

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <numbers>
#include <type_traits>

#include "gemops/device/dtype.h"

#ifdef __CUDACC__
#include "gemops/device/cuda/intrinsics.cuh"

#define GEMOPS_LANES __host__ __device__ __forceinline__
#define GEMOPS_RARE_LANES __host__ __device__ __noinline__
#else
#define GEMOPS_LANES inline __attribute__((always_inline))
#define GEMOPS_RARE_LANES __attribute__((noinline))
#endif

namespace gemops::lanes {

// The narrowest type in which elements of type T can be computed.
template <class T>
using LaneFor = typename internal::ElementType<T>::Lane;

template <class T>
inline constexpr bool kIsFloating = IsFloating(DTypeOf<T>());

template <class T>
inline constexpr bool kIsHalf =
    std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

// The unsigned integer of T's size.
template <class T>
using BitsOf =
    std::conditional_t<sizeof(T) <= 2,
                       std::conditional_t<sizeof(T) == 1, uint8_t, uint16_t>,
                       std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>;

template <class V>
concept OneLane = std::is_arithmetic_v<V>;

template <class V>
struct LaneType {
  using type = typename V::PrivateT;  // As Highway's TFromV.
};
template <OneLane V>
struct LaneType<V> {
  using type = V;
};
template <class V>
using LaneOf = typename LaneType<V>::type;

template <class V>
concept FloatLanes = std::is_floating_point_v<LaneOf<V>>;
template <class V>
concept IntegerLanes = std::is_integral_v<LaneOf<V>>;

template <class V>
struct Pair {
  V first;
  V second;
};

template <class V>
struct DivMod {
  V quotient;
  V remainder;
};

// T itself for floats. For ints, a type whose overflow wraps.
template <class T>
using Wrapping =
    std::conditional_t<std::is_floating_point_v<T>, T,
                       std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>>;

// clang-format off
template <OneLane V> GEMOPS_LANES V Splat(LaneOf<V> value) { return value; }

template <OneLane V> GEMOPS_LANES V Add(V a, V b) { return static_cast<V>(Wrapping<V>(a) + Wrapping<V>(b)); }
template <OneLane V> GEMOPS_LANES V Sub(V a, V b) { return static_cast<V>(Wrapping<V>(a) - Wrapping<V>(b)); }
template <OneLane V> GEMOPS_LANES V Mul(V a, V b) { return static_cast<V>(Wrapping<V>(a) * Wrapping<V>(b)); }

// For floats only.
template <OneLane V> GEMOPS_LANES V Div(V a, V b) { return a / b; }
template <OneLane V> GEMOPS_LANES V Neg(V a) { return -a; }
template <OneLane V> GEMOPS_LANES V Abs(V a) { return std::fabs(a); }
template <OneLane V> GEMOPS_LANES V Sqrt(V a) { return std::sqrt(a); }
template <OneLane V> GEMOPS_LANES V RoundDown(V a) { return std::floor(a); }
template <OneLane V> GEMOPS_LANES V Trunc(V a) { return std::trunc(a); }
template <OneLane V> GEMOPS_LANES V CopySign(V a, V sign) { return std::copysign(a, sign); }
template <OneLane V> GEMOPS_LANES V Fma(V a, V b, V c) { return std::fma(a, b, c); }
template <OneLane V> GEMOPS_LANES V SlowFmod(V a, V b) { return std::fmod(a, b); }
template <OneLane V> GEMOPS_LANES bool IsNaN(V a) { return a != a; }  // NOLINT(misc-redundant-expression)

template <OneLane V> GEMOPS_LANES bool IsNegative(V a) { return std::signbit(a); }  // -0 is.
template <OneLane V> GEMOPS_LANES V Round(V a) { return std::rint(a); }  // Ties go to even.
template <OneLane V> GEMOPS_LANES V ArcSine(V a) { return std::asin(a); }
template <OneLane V> GEMOPS_LANES V ArcCosine(V a) { return std::acos(a); }
template <OneLane V> GEMOPS_LANES V ArcTangent(V a) { return std::atan(a); }
template <OneLane V> GEMOPS_LANES V Hypotenuse(V a, V b) { return std::hypot(a, b); }

// Fma wherever that is fast. SSE2 rounds the product too.
template <OneLane V> GEMOPS_LANES V MulAdd(V a, V b, V c) { return Fma(a, b, c); }

// There is no Ne: Highway's targets disagree on whether NaN != NaN.
template <OneLane V> GEMOPS_LANES bool Eq(V a, V b) { return a == b; }
template <OneLane V> GEMOPS_LANES bool Lt(V a, V b) { return a < b; }
template <OneLane V> GEMOPS_LANES bool Le(V a, V b) { return a <= b; }
template <OneLane V> GEMOPS_LANES V IfThenElse(bool mask, V yes, V no) { return mask ? yes : no; }

// For masks and ints. AndNot(a, b) is And(Not(a), b).
template <OneLane V> GEMOPS_LANES V And(V a, V b) { return a & b; }
template <OneLane V> GEMOPS_LANES V Or(V a, V b) { return a | b; }
template <OneLane V> GEMOPS_LANES V Xor(V a, V b) { return a ^ b; }
GEMOPS_LANES bool AndNot(bool a, bool b) { return !a && b; }

// For masks only.
GEMOPS_LANES bool Not(bool a) { return !a; }

// For ints, by fewer places than they have bits.
template <OneLane V> GEMOPS_LANES V Shl(V a, V by) { return static_cast<V>(Wrapping<V>(a) << by); }
template <OneLane V> GEMOPS_LANES V Shr(V a, V by) { return static_cast<V>(a >> by); }

// Whether a mask over lanes of V is true in every one.
template <OneLane V> GEMOPS_LANES bool AllOf(bool mask) { return mask; }
// clang-format on

// Converts as C++ does, but with every case defined: a float that becomes an
// int saturates at 32 or 64 bits, NaN giving 0, and wraps from there.
template <class To, OneLane From>
GEMOPS_LANES To Convert(From value) {
  if constexpr (FloatLanes<From> && IntegerLanes<To> &&
                !std::is_same_v<To, bool>) {
    using Wide = std::make_signed_t<Wrapping<To>>;
    constexpr Wide kLeast = std::numeric_limits<Wide>::min();
    if (IsNaN(value)) return 0;
    if (value <= From(kLeast)) return static_cast<To>(kLeast);
    if (value >= -From(kLeast)) return static_cast<To>(~kLeast);
    return static_cast<To>(static_cast<Wide>(value));
  } else {
    return static_cast<To>(value);
  }
}

// The greater of two values; some NaN if either is NaN.
template <OneLane V>
GEMOPS_LANES V MaxOrNaN(V a, V b) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<V, float> && cuda::kHasNaNMinMax) {
    return cuda::MaxPropagatingNaN(a, b);
  }
#endif
  return a < b || IsNaN(b) ? b : a;
}

// The lesser, likewise.
template <OneLane V>
GEMOPS_LANES V MinOrNaN(V a, V b) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<V, float> && cuda::kHasNaNMinMax) {
    return cuda::MinPropagatingNaN(a, b);
  }
#endif
  return b < a || IsNaN(b) ? b : a;
}

// Div for a finite `a`, and a `b` from 1 to 2^120. A GPU skips the checks that
// other operands need, and very rarely misses the last bit.
template <OneLane V>
GEMOPS_LANES V QuickDiv(V a, V b) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<V, float>) {
    const float reciprocal = cuda::ApproximateReciprocal(b);
    const float rough = a * reciprocal;
    return Fma(Fma(-rough, b, a), reciprocal, rough);
  }
#endif
  return a / b;
}

// e^a, for single values only. A GPU computes float32 as exp2(a * log2(e)),
// which rounds twice, so its error grows with the magnitude of `a`.
template <OneLane V>
GEMOPS_LANES V ApproximateExp(V a) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<V, float>) {
    return cuda::ApproximateExp2(a * static_cast<float>(std::numbers::log2e));
  }
#endif
  return std::exp(a);
}

// The power of two whose biased exponent is in the lowest bits of a float.
template <OneLane V>
GEMOPS_LANES V LowBitsAsExponent(V a) {
  BitsOf<V> bits;
  std::memcpy(&bits, &a, sizeof(V));
  bits <<= std::numeric_limits<V>::digits - 1;
  std::memcpy(&a, &bits, sizeof(V));
  return a;
}

// A normal float is Significand(a) * 2^Exponent(a), with the first in ±[1, 2).
template <OneLane V>
GEMOPS_LANES V Significand(V a) {
  int exponent = 0;
  return 2 * std::frexp(a, &exponent);
}

template <OneLane V>
GEMOPS_LANES V Exponent(V a) {
  return std::logb(a);
}

// The quotient toward zero, or anything if `b` is zero.
template <OneLane V>
GEMOPS_LANES V TruncQuotientOrAny(V a, V b) {
  using Unsigned = Wrapping<V>;
  // Magnitudes cannot overflow, and a GPU divides 64-bit ones at 32-bit speed
  // when they are small.
  const Unsigned dividend = a < 0 ? 0 - Unsigned(a) : Unsigned(a);
  const Unsigned divisor = b < 0 ? 0 - Unsigned(b) : Unsigned(b);
  const Unsigned magnitude = dividend / (b == 0 ? 1 : divisor);
  return static_cast<V>((a ^ b) < 0 ? 0 - magnitude : magnitude);
}

#ifdef __CUDA_ARCH__
// A quotient of 16-bit ints that is not whole lies at least 2^-15 below the
// next whole number, relatively. So one that is 2^-18 too large, give or take
// the reciprocal's 2^-22, truncates as the true one does.
template <OneLane V>
  requires(sizeof(V) <= 2)
GEMOPS_LANES V TruncQuotientOrAny(V a, V b) {
  // A conversion would queue for the same slow unit as the reciprocal.
  const auto to_float = [](int32_t x) {
    return __int_as_float(__float_as_int(0x1.8p23F) + x) - 0x1.8p23F;
  };
  const float reciprocal = cuda::ApproximateReciprocal(to_float(b));
  return static_cast<V>(
      __float2int_rz(to_float(a) * (reciprocal * (1 + 0x1p-18F))));
}
#endif

// Integer division toward zero. MIN / -1 wraps. A zero divisor never traps: it
// gives zeros here, and anything in a vector.
template <OneLane V>
GEMOPS_LANES DivMod<V> TruncDivMod(V a, V b) {
  const V quotient = TruncQuotientOrAny(a, b);
  // Without a branch, a GPU overlaps the divisions of a thread's elements.
  return {IfThenElse(b == 0, V{0}, quotient),
          IfThenElse(b == 0, V{0}, Sub(a, Mul(quotient, b)))};
}

}  // namespace gemops::lanes

#endif  // GEMOPS_DEVICE_LANES_H_
