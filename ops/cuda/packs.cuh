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

template <class T>
inline constexpr int kPerVector = kVectorBytes / sizeof(T);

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

// N adjacent elements, moved by the fewest accesses. They stay in whole words
// until they are used: the compiler takes a struct of small fields apart right
// after its load, and so waits for each load before it issues the next.
template <class T, int N>
using Pack = Words<sizeof(T) * N>;

template <class To, class From>
__device__ __forceinline__ To BitCast(const From& from) {
  static_assert(sizeof(To) <= sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

template <class T, int N>
__device__ __forceinline__ Pack<T, N> LoadPack(const std::byte* from) {
  return *reinterpret_cast<const Pack<T, N>*>(from);
}

template <class P>
__device__ __forceinline__ void StorePack(const P& pack, std::byte* to) {
  *reinterpret_cast<P*>(to) = pack;
}

// A pack of T as registers, each of which holds one element or several.
template <class T, class P>
struct Registers {
  using Word =
      std::conditional_t<sizeof(T) == 8, uint64_t,
                         std::conditional_t<(sizeof(P) < 4), P, uint32_t>>;
  static constexpr int kPerWord = sizeof(Word) / sizeof(T);
  static constexpr int Shift(int e) { return e % kPerWord * 8 * sizeof(T); }

  Word word[sizeof(P) / sizeof(Word)];
};

// The bits of element `e` of a pack of T.
template <class T, class P>
__device__ __forceinline__ lanes::BitsOf<T> BitsAt(const P& pack, int e) {
  using R = Registers<T, P>;
  return BitCast<R>(pack).word[e / R::kPerWord] >> R::Shift(e);
}

// The pack whose element `e` has the bits `bits_at(e)`.
template <class T, int N, class Function>
__device__ __forceinline__ Pack<T, N> PackBits(Function bits_at) {
  using R = Registers<T, Pack<T, N>>;
  R registers = {};
#pragma unroll
  for (int e = 0; e < N; ++e) {
    const typename R::Word bits = lanes::BitsOf<T>{bits_at(e)};
    registers.word[e / R::kPerWord] |= bits << R::Shift(e);
  }
  return BitCast<Pack<T, N>>(registers);
}

// A vector of T at any address that a T may have. It reads no other bytes.
template <class T>
__device__ __forceinline__ uint4 LoadMisalignedVector(const std::byte* from) {
  const auto element = [&](uint32_t offset) {
    return BitsAt<T>(LoadPack<T, 1>(from + offset), 0);
  };
  if constexpr (sizeof(T) >= 4) {
    return PackBits<T, kPerVector<T>>(
        [&](int e) { return element(e * sizeof(T)); });
  } else {
    // Three whole words, and the elements before and after them as a fourth.
    const uint32_t head = -reinterpret_cast<uintptr_t>(from) % 4;
    uint32_t words[3];
    for (int i = 0; i < 3; ++i) {
      words[i] = LoadPack<uint32_t, 1>(from + head + 4 * i);
    }
    const uint32_t edges = PackBits<T, 4 / sizeof(T)>([&](int e) {
      return element(e * sizeof(T) + (e * sizeof(T) < head ? 0 : 12));
    });
    const uint32_t shift = 8 * head;
    const uint32_t after = ~0U << shift;
    return {(edges & ~after) | words[0] << shift,
            __funnelshift_l(words[0], words[1], shift),
            __funnelshift_l(words[1], words[2], shift),
            __funnelshift_l(words[2], 0, shift) | (edges & after)};
  }
}

// Element `e` of a pack of T, as a number of type L. Any nonzero byte is true.
template <class L, class T, class P>
__device__ __forceinline__ L Decode(const P& pack, int e = 0) {
  const lanes::BitsOf<T> bits = BitsAt<T>(pack, e);
  if constexpr (std::is_same_v<T, Float16>) {
    return lanes::Convert<L>(__half2float(__ushort_as_half(bits)));
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return lanes::Convert<L>(__uint_as_float(uint32_t{bits} << 16));
  } else if constexpr (std::is_same_v<T, bool>) {
    return static_cast<L>(bits != 0);
  } else {
    return lanes::Convert<L>(BitCast<T>(bits));
  }
}

// N numbers, as a pack of T.
template <class T, int N, class L>
__device__ __forceinline__ Pack<T, N> Encode(const L* values) {
  if constexpr (lanes::kIsHalf<T>) {
    // One instruction rounds two.
    const auto pair = [&](int i) {
      const auto low = static_cast<float>(values[2 * i]);
      const auto high = static_cast<float>(values[N > 1 ? 2 * i + 1 : 0]);
      return std::is_same_v<T, Float16>
                 ? BitCast<uint32_t, __half2_raw>(__floats2half2_rn(low, high))
                 : BitCast<uint32_t, __nv_bfloat162_raw>(
                       __floats2bfloat162_rn(low, high));
    };
    return BitCast<Pack<T, N>>(PackBits<uint32_t, (N + 1) / 2>(pair));
  } else {
    return PackBits<T, N>([&](int e) {
      return BitCast<lanes::BitsOf<T>>(lanes::Convert<T>(values[e]));
    });
  }
}

template <class L, class T>
__device__ __forceinline__ L LoadAs(const std::byte* from) {
  return Decode<L, T>(LoadPack<T, 1>(from));
}

template <class T, class L>
__device__ __forceinline__ void StoreAs(L value, std::byte* to) {
  StorePack(Encode<T, 1>(&value), to);
}

}  // namespace gemops::cuda

#endif  // GEMOPS_OPS_CUDA_PACKS_CUH_
