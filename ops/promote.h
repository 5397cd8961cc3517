// PyTorch's type promotion.

#ifndef GEMOPS_OPS_PROMOTE_H_
#define GEMOPS_OPS_PROMOTE_H_

#include <algorithm>

#include "gemops/device/dtype.h"

namespace gemops {

enum class Kind { kBool, kInteger, kFloat };

constexpr Kind KindOf(DType dtype) {
  if (dtype == DType::kBool) return Kind::kBool;
  return IsFloating(dtype) ? Kind::kFloat : Kind::kInteger;
}

constexpr bool IsHalf(DType dtype) {
  return dtype == DType::kFloat16 || dtype == DType::kBFloat16;
}

// The type in which two tensors meet. DType lists the types in rising order,
// but for two pairs in which neither holds the other.
constexpr DType Promote(DType a, DType b) {
  const DType lower = std::min(a, b);
  const DType higher = std::max(a, b);
  if (lower == DType::kUInt8 && higher == DType::kInt8) return DType::kInt16;
  if (lower == DType::kFloat16 && higher == DType::kBFloat16) {
    return DType::kFloat32;
  }
  return higher;
}

}  // namespace gemops

#endif  // GEMOPS_OPS_PROMOTE_H_
