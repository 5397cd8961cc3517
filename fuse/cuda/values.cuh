// A thread's share of a kernel's values, and the arithmetic on them.
//
// A value has one number for each of the thread's elements, or one for each of
// its packs, or just one. A step's result has as many as its longest operand.

#ifndef GEMOPS_FUSE_CUDA_VALUES_CUH_
#define GEMOPS_FUSE_CUDA_VALUES_CUH_

#include <type_traits>

#include "gemops/device/lanes.h"
#include "gemops/ops/cuda/packs.cuh"

namespace gemops::fuse {

using cuda::Register;

// Numbers that a T can hold.
template <class T, int N>
struct Lanes {
  using Type = T;
  static constexpr int kCount = N;

  __device__ Register<T> operator[](int e) const { return lane[e]; }

  Register<T> lane[N];
};

// The same as they were loaded, which takes the fewest registers.
template <class T, int kPacks, int kWidth>
struct Packs {
  using Type = T;
  static constexpr int kCount = kPacks * kWidth;

  __device__ Register<T> operator[](int e) const {
    return cuda::Decode<Register<T>, T>(pack[e / kWidth], e % kWidth);
  }

  cuda::Pack<T, kWidth> pack[kPacks];
};

// A value's number for the e-th of N.
template <int N, class Value>
__device__ __forceinline__ auto At(const Value& value, int e) {
  return value[e * Value::kCount / N];
}

// Rounds or wraps a number, as storing it in a T would.
template <class T, class L>
__device__ __forceinline__ Register<T> Narrowed(L number) {
  if constexpr (std::is_same_v<T, BFloat16>) {
    // As the upper of a pair, it is its own float32 already.
    const float pair[] = {0, static_cast<float>(number)};
    return cuda::BitCast<float>(cuda::Encode<T, 2>(pair));
  } else {
    return cuda::Decode<Register<T>, T>(cuda::Encode<T, 1>(&number));
  }
}

template <class T, class Value>
__device__ __forceinline__ auto Cast(const Value& value) {
  Lanes<T, Value::kCount> result;
#pragma unroll
  for (int e = 0; e < Value::kCount; ++e) {
    if constexpr (std::is_same_v<T, typename Value::Type> ||
                  (std::is_same_v<T, float> &&
                   lanes::kIsHalf<typename Value::Type>)) {
      result.lane[e] = value[e];
    } else {
      result.lane[e] = Narrowed<T>(value[e]);
    }
  }
  return result;
}

template <class... Values>
constexpr int MostLanes() {
  int most = 1;
  ((most = Values::kCount > most ? Values::kCount : most), ...);
  return most;
}

// Output kOutput of an op group's functor, computed as T. The operands are its
// inputs and then its parameters.
template <class Functor, class T, int kOutput = 0, class... Values>
__device__ __forceinline__ auto Step(const Values&... operands) {
  constexpr int kCount = MostLanes<Values...>();
  Lanes<T, kCount> result;
#pragma unroll
  for (int e = 0; e < kCount; ++e) {
    const auto exact =
        Functor::template Apply<Register<T>>(At<kCount>(operands, e)...);
    if constexpr (Functor::kOutputs == 2) {
      result.lane[e] = Narrowed<T>(kOutput == 0 ? exact.first : exact.second);
    } else if constexpr (Functor::kRules.selects || Functor::kRules.tests) {
      result.lane[e] = exact;
    } else {
      result.lane[e] = Narrowed<T>(exact);
    }
  }
  return result;
}

// Step, for a functor that divides floats. With the rounded reciprocal of a
// divisor, one correction gives the rounded quotient (Brisebarre, Muller and
// Raina, 2004), as long as nothing leaves the normal range.
template <class Functor, class T, int kOutput, class A, class B>
__device__ __forceinline__ auto Divide(const A& a, const B& b) {
  if constexpr (B::kCount == 1 && A::kCount > 1) {
    float least = fabsf(b[0]);
    float greatest = least;
    const float reciprocal = 1 / b[0];
#pragma unroll
    for (int e = 0; e < A::kCount; ++e) {
      least = fminf(least, fabsf(a[e]));
      greatest = fmaxf(greatest, fabsf(a[e]));
    }
    if (least > 0x1p-50F && greatest < 0x1p50F) {
      Lanes<T, A::kCount> result;
#pragma unroll
      for (int e = 0; e < A::kCount; ++e) {
        const float rough = a[e] * reciprocal;
        result.lane[e] =
            Narrowed<T>(fmaf(fmaf(-rough, b[0], a[e]), reciprocal, rough));
      }
      return result;
    }
  }
  return Step<Functor, T>(a, b);
}

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_CUDA_VALUES_CUH_
