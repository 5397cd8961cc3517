// PyTorch's type promotion.

#ifndef GEMOPS_OPS_PROMOTE_H_
#define GEMOPS_OPS_PROMOTE_H_

#include <array>

#include "gemops/device/dtype.h"

namespace gemops {

using internal::IsStorageOnly;
using internal::TraitsOf;

enum class Kind { kBool, kInteger, kFloat };

constexpr Kind KindOf(DType dtype) {
  if (dtype == DType::kBool) return Kind::kBool;
  return IsFloating(dtype) ? Kind::kFloat : Kind::kInteger;
}

// Whether it is a float that is computed as a wider one.
constexpr bool IsHalf(DType dtype) {
  return IsFloating(dtype) && TraitsOf(dtype).lane != dtype;
}

// What a half is computed as. Any other dtype is itself.
constexpr DType Widened(DType dtype) {
  return IsHalf(dtype) ? DType::kFloat32 : dtype;
}

// Whether `wide` has every value of `narrow`, which is of its kind.
constexpr bool Holds(DType wide, DType narrow) {
  const internal::DTypeTraits& w = TraitsOf(wide);
  const internal::DTypeTraits& n = TraitsOf(narrow);
  return w.digits >= n.digits && w.range >= n.range &&
         (w.encoding == n.encoding || w.encoding == w.kSigned);
}

// Across kinds the higher wins. Within one, the narrowest that holds both does.
inline constexpr auto kPromotions = [] {
  const auto promote = [](DType a, DType b) {
    if (KindOf(a) != KindOf(b)) return KindOf(a) > KindOf(b) ? a : b;
    DType best = a;
    for (int i = 0, least = 256; i < kDTypeCount; ++i) {
      const auto each = static_cast<DType>(i);
      if (KindOf(each) == KindOf(a) && Holds(each, a) && Holds(each, b) &&
          SizeOf(each) < least) {
        best = each;
        least = SizeOf(each);
      }
    }
    return best;
  };
  std::array<std::array<DType, kDTypeCount>, kDTypeCount> table = {};
  for (int a = 0; a < kDTypeCount; ++a) {
    for (int b = 0; b < kDTypeCount; ++b) {
      table[a][b] = promote(static_cast<DType>(a), static_cast<DType>(b));
    }
  }
  return table;
}();

// The type in which two tensors of computed dtypes meet.
constexpr DType Promote(DType a, DType b) {
  return kPromotions[static_cast<int>(a)][static_cast<int>(b)];
}

}  // namespace gemops

#endif  // GEMOPS_OPS_PROMOTE_H_
