// Maps elements to unsigned keys that ascend in the order wanted. Free of
// Abseil, for nvcc.

#ifndef GEMOPS_ENGINES_SELECT_RANKING_H_
#define GEMOPS_ENGINES_SELECT_RANKING_H_

#include <cstdint>

#include "gemops/device/lanes.h"

namespace gemops::select {

// For floats and signed ints. A key has as many bits as its element.
struct Ranking {
  static constexpr Ranking Of(DType dtype, bool descending) {
    const uint64_t sign = uint64_t{1} << (8 * SizeOf(dtype) - 1);
    const uint64_t flip = descending ? ~uint64_t{0} : 0;
    if (!IsFloating(dtype)) return {0, sign, flip};
    const int fraction_bits = internal::TraitsOf(dtype).digits - 1;
    return {sign, sign - (uint64_t{1} << fraction_bits), flip};
  }

  template <class Bits>
  GEMOPS_LANES Bits KeyOf(Bits bits) const {
    constexpr Bits kSign = Bits{1} << (8 * sizeof(Bits) - 1);
    // Negating a negative float's bits also gives -0 the same key as +0.
    Bits key = (bits & static_cast<Bits>(float_sign)) != 0
                   ? static_cast<Bits>(0 - bits)
                   : static_cast<Bits>(bits ^ kSign);
    if (static_cast<Bits>(bits & (kSign - 1)) > static_cast<Bits>(infinity)) {
      key = static_cast<Bits>(-1);
    }
    return key ^ static_cast<Bits>(flip);
  }

  // Recovers an element's bits from its key. Returns false for a zero or a NaN,
  // since several bit patterns share each of those keys.
  template <class Bits>
  GEMOPS_LANES bool Decode(Bits key, Bits& bits) const {
    constexpr Bits kSign = Bits{1} << (8 * sizeof(Bits) - 1);
    key ^= static_cast<Bits>(flip);
    bits = float_sign != 0 && key < kSign ? static_cast<Bits>(0 - key)
                                          : static_cast<Bits>(key ^ kSign);
    return float_sign == 0 || (key != kSign && key != static_cast<Bits>(-1));
  }

  uint64_t float_sign;  // 0 for ints.
  uint64_t infinity;    // Only a NaN's magnitude is greater.
  uint64_t flip;
};

}  // namespace gemops::select

#endif  // GEMOPS_ENGINES_SELECT_RANKING_H_
