// Loading, storing and converting a thread's elements.

#ifndef GEMOPS_OPS_CUDA_PACKS_CUH_
#define GEMOPS_OPS_CUDA_PACKS_CUH_

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "gemops/device/cuda/block.h"
#include "gemops/device/lanes.h"

namespace gemops::cuda {

// A GPU has no arithmetic narrower than 32 bits.
template <class T>
using Register = std::conditional_t<
    (sizeof(T) < 4), std::conditional_t<lanes::kIsHalf<T>, float, int32_t>, T>;

// An element in memory, where a bool may be any byte.
template <class T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;

template <class T>
inline constexpr int kPerVector = kVectorBytes / sizeof(T);

// N adjacent elements, moved by the fewest accesses.
template <class T, int N>
struct alignas(sizeof(T) * N < kVectorBytes ? sizeof(T) * N : kVectorBytes)
    Pack {
  Stored<T> element[N];
};

// The compiler splits a struct of small fields into small accesses, so packs
// travel as words.
template <int kBytes>
using Words = std::conditional_t<
    kBytes == 32, ulonglong4_16a,
    std::conditional_t<
        kBytes == 16, uint4,
        std::conditional_t<
            kBytes == 8, uint2,
            std::conditional_t<
                kBytes == 4, uint32_t,
                std::conditional_t<kBytes == 2, uint16_t, uint8_t>>>>>;

template <class To, class From>
__device__ __forceinline__ To BitCast(const From& from) {
  static_assert(sizeof(To) <= sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

template <class T, int N>
__device__ __forceinline__ Words<sizeof(T) * N> LoadWords(
    const std::byte* from) {
  return *reinterpret_cast<const Words<sizeof(T) * N>*>(from);
}

template <class T, int N>
__device__ __forceinline__ Pack<T, N> LoadPack(const std::byte* from) {
  return BitCast<Pack<T, N>>(LoadWords<T, N>(from));
}

template <class T, int N>
__device__ __forceinline__ void StorePack(const Pack<T, N>& pack,
                                          std::byte* to) {
  using W = Words<sizeof(T) * N>;
  *reinterpret_cast<W*>(to) = BitCast<W>(pack);
}

// A stored element of type T, as a number of type L.
template <class L, class T>
__device__ __forceinline__ L Decode(Stored<T> element) {
  if constexpr (std::is_same_v<T, Float16>) {
    return lanes::Convert<L>(__half2float(__ushort_as_half(element.bits)));
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return lanes::Convert<L>(__uint_as_float(uint32_t{element.bits} << 16));
  } else {
    return lanes::Convert<L>(static_cast<T>(element));
  }
}

// A number, as a stored element of type T.
template <class T, class L>
__device__ __forceinline__ Stored<T> Encode(L value) {
  if constexpr (std::is_same_v<T, Float16>) {
    return BitCast<T>(__float2half_rn(static_cast<float>(value)));
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return BitCast<T>(__float2bfloat16_rn(static_cast<float>(value)));
  } else {
    return lanes::Convert<T>(value);
  }
}

template <class L, class T>
__device__ __forceinline__ L LoadAs(const std::byte* from) {
  return Decode<L, T>(LoadPack<T, 1>(from).element[0]);
}

}  // namespace gemops::cuda

#endif  // GEMOPS_OPS_CUDA_PACKS_CUH_
