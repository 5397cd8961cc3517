// Unpacking quantized weights, to exactly the values that Format describes.

#ifndef GEMOPS_ENGINES_MATVEC_CUDA_CODES_CUH_
#define GEMOPS_ENGINES_MATVEC_CUDA_CODES_CUH_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "gemops/engines/matvec/cuda/kernels.h"
#include "gemops/ops/cuda/packs.cuh"

namespace gemops::matvec {

template <class T>
inline constexpr bool kIsBrain = std::is_same_v<T, BFloat16>;

template <class T>
__device__ __forceinline__ uint32_t RoundedPair(float first, float second) {
  const float both[] = {first, second};
  return cuda::Encode<T, 2>(both);
}

// A scale is kept as it was loaded, so that nothing waits for the load before
// the scale is needed.
template <class T>
struct Scale {
  __device__ float Widened(const Format& format) const {
    return format.scale_dtype == DType::kFloat32 ? cuda::BitCast<float>(bits)
                                                 : cuda::Decode<float, T>(bits);
  }

  uint32_t bits;
};

// Its bits make a float16 that is 256 times too small, except for NaN.
__device__ __forceinline__ float DecodeE4M3(uint32_t code) {
  if ((code & 0x7F) == 0x7F) return std::numeric_limits<float>::quiet_NaN();
  return 256 * cuda::OfPair<false>((code & 0x80) << 8 | (code & 0x7F) << 7, 0);
}

// The code for an output's weight number `input`, less the zero point. `byte`
// is the one that holds it.
__device__ __forceinline__ float DecodeOne(const Format& format, uint32_t byte,
                                           uint32_t input) {
  if (format.dtype == DType::kFloat8E4M3FN) return DecodeE4M3(byte);
  if (format.dtype == DType::kFloat8E5M2) {
    return cuda::OfPair<false>(byte << 8, 0);
  }
  int range = 256;
  if (format.packing != Packing::kNone) {
    const bool is_high =
        (input % 2 == 0) == (format.packing == Packing::kHighFirst);
    byte = is_high ? byte >> 4 : byte & 15;
    range = 16;
  }
  const int sign = format.dtype == DType::kInt8 ? range / 2 : 0;
  return static_cast<float>(static_cast<int>(byte ^ sign) - sign -
                            format.zero_point);
}

// Each of the classes below unpacks a word of codes to kPairs pairs of T.

// A conversion instruction would be too slow for ints. So a code becomes the
// low bits of a float whose last place is 1, from which an offset is
// subtracted. Flipping a signed code's top bit first makes it an unsigned one.
template <class T, int kBits>
class IntCodes {
 public:
  static constexpr int kPairs = 16 / kBits;

  __device__ explicit IntCodes(const Format& format)
      : format_(format),
        sign_(format.dtype == DType::kInt8 ? 1 << (kBits - 1) : 0) {}

  // Pair i of 4-bit codes has nibbles i and i + 4.
  __device__ void Unpack(uint32_t word, Scale<T> scale,
                         uint32_t (&pairs)[kPairs]) const {
    constexpr float kLastPlaceIsOne = 0x1p23F;
    const float offset = kLastPlaceIsOne + (sign_ + format_.zero_point);
    const float factor = scale.Widened(format_);
    word ^= sign_ * (kBits == 8 ? 0x01010101 : 0x11111111);
    const auto weight = [&](uint32_t bytes, int byte) {
      const uint32_t bits = cuda::PickBytes(
          bytes, cuda::BitCast<uint32_t>(kLastPlaceIsOne), 0x7440 + byte);
      return (cuda::BitCast<float>(bits) - offset) * factor;
    };
#pragma unroll
    for (int i = 0; i < kPairs; ++i) {
      if constexpr (kBits == 8) {
        pairs[i] = RoundedPair<T>(weight(word, 2 * i), weight(word, 2 * i + 1));
      } else {
        const uint32_t bytes = word >> 4 * (i % 2) & 0x0F0F0F0F;
        pairs[i] =
            RoundedPair<T>(weight(bytes, i / 2), weight(bytes, i / 2 + 2));
      }
    }
  }

 protected:
  const Format& format_;
  const uint32_t sign_;
};

// The same for 4-bit codes whose scales are T's, two weights an instruction.
template <class T>
class NibbleCodes : public IntCodes<T, 4> {
 public:
  using NibbleCodes::IntCodes::IntCodes;

  __device__ void Unpack(uint32_t word, Scale<T> scale,
                         uint32_t (&pairs)[4]) const {
    if constexpr (cuda::kHasPairFma) {
      constexpr uint32_t kBoth = 0x00010001;
      constexpr uint32_t kLastPlaceIsOne = kIsBrain<T> ? 0x4300 : 0x6400;
      constexpr uint32_t kOne = kIsBrain<T> ? 0x3F80 : 0x3C00;
      constexpr uint32_t kMinus = 0x8000;
      const uint32_t base = kLastPlaceIsOne | this->sign_;
      const uint32_t offset = kMinus | (base + this->format_.zero_point);
      const uint32_t factor = cuda::PickBytes(scale.bits, 0, 0x1010);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const uint32_t shifted = (word >> 4 * i & 15 * kBoth) ^ base * kBoth;
        const uint32_t codes =
            cuda::PairFma<kIsBrain<T>>(shifted, kOne * kBoth, offset * kBoth);
        pairs[i] = cuda::PairFma<kIsBrain<T>>(codes, factor, kMinus * kBoth);
      }
    } else {
      IntCodes<T, 4>::Unpack(word, scale, pairs);
    }
  }
};

// A shortcut for ints with bfloat16 scales, which takes one multiply-add for
// two weights. Read as a bfloat16, a byte is its own value times 2^-133, since
// subnormal numbers are evenly spaced. The scale makes up for that, all but
// kGain, so each weight comes out kGain times too small.
template <int kBits>
class SubnormalCodes {
 public:
  static constexpr int kPairs = 16 / kBits;
  static constexpr float kGain = 0x1p8F;

  __device__ explicit SubnormalCodes(const Format& format)
      : sign_(format.dtype == DType::kInt8 ? 1 << (kBits - 1) : 0) {
    const int offset = sign_ + format.zero_point;
    is_exact_ =
        format.scale_dtype == DType::kBFloat16 && (offset & (offset - 1)) == 0;
    offset_ = RoundedPair<BFloat16>(-offset / kGain, -offset / kGain);
  }

  // Whether the weights of these scales get their one rounding, and no other.
  // They do if each scale's magnitude is at least 2^-100, and below 2^3.
  template <int kCount>
  __device__ bool Serves(const Scale<BFloat16> (&scales)[kCount]) const {
    constexpr int kSignless = 17;  // This shift leaves the exponent on top.
    bool serves = is_exact_;
    for (const auto scale : scales) {
      serves &= (scale.bits - PowerOfTwo(-100)) << kSignless <
                (PowerOfTwo(3) - PowerOfTwo(-100)) << kSignless;
    }
    return serves;
  }

  __device__ void Unpack(uint32_t word, Scale<BFloat16> scale,
                         uint32_t (&pairs)[kPairs]) const {
    constexpr uint32_t kBoth = 0x00010001;
    const auto scaled = [&](uint32_t pair) {
      return cuda::PairFma<true>(scale.bits * kBoth, pair, 0x8000 * kBoth);
    };
#pragma unroll
    for (int i = 0; i < kPairs; ++i) {
      const int shift = kBits == 4 ? i % 2 * 4 : 0;
      const uint32_t codes = kBits == 8
                                 ? cuda::PickBytes(word ^ sign_ * 0x01010101, 0,
                                                   i == 0 ? 0x4140 : 0x4342)
                                 : (word >> i / 2 * 8 & 15 * kBoth << shift) ^
                                       sign_ * kBoth << shift;

      pairs[i] = cuda::PairFma<true>(
          codes, scaled(PowerOfTwo(125 - shift) * kBoth), scaled(offset_));
    }
  }

 private:
  static constexpr uint32_t PowerOfTwo(int exponent) {
    return (127 + exponent) << 7;
  }

  uint32_t sign_;
  uint32_t offset_;
  bool is_exact_;
};

template <class T>
class Float8Codes {
 public:
  static constexpr int kPairs = 2;

  __device__ explicit Float8Codes(const Format& format) : format_(format) {}

  __device__ void Unpack(uint32_t word, Scale<T> scale,
                         uint32_t (&pairs)[kPairs]) const {
    const float factor = scale.Widened(format_);
#pragma unroll
    for (int i = 0; i < kPairs; ++i) {
      const uint16_t codes = word >> 16 * i;
      const auto weight = [&](int e) {
        if constexpr (cuda::kHasFloat8) {
          return cuda::OfPair<false>(cuda::WidenE4M3Pair(codes), e) * factor;
        } else {
          return DecodeE4M3(codes >> 8 * e & 0xFF) * factor;
        }
      };
      pairs[i] = RoundedPair<T>(weight(0), weight(1));
    }
  }

 private:
  const Format& format_;
};

}  // namespace gemops::matvec

#endif  // GEMOPS_ENGINES_MATVEC_CUDA_CODES_CUH_
