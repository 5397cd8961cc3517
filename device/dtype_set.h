#ifndef GEMOPS_DEVICE_DTYPE_SET_H_
#define GEMOPS_DEVICE_DTYPE_SET_H_

#include <cstdint>
#include <initializer_list>

#include "gemops/device/dtype.h"

namespace gemops {

struct DTypeSet {
  static constexpr DTypeSet Of(std::initializer_list<DType> dtypes) {
    DTypeSet set = {};
    for (const DType dtype : dtypes) set.bits |= 1U << static_cast<int>(dtype);
    return set;
  }

  template <class Predicate>
  static constexpr DTypeSet Where(Predicate holds) {
    DTypeSet set = {};
    for (int i = 0; i < kDTypeCount; ++i) {
      if (holds(static_cast<DType>(i))) set.bits |= 1U << i;
    }
    return set;
  }

  // For a known dtype.
  constexpr bool Has(DType dtype) const {
    return (bits >> static_cast<int>(dtype) & 1) != 0;
  }

  uint32_t bits;
};

inline constexpr DTypeSet kAnyDType =
    DTypeSet::Where([](DType) { return true; });
inline constexpr DTypeSet kNumberDTypes =
    DTypeSet::Where([](DType dtype) { return dtype != DType::kBool; });
inline constexpr DTypeSet kFloatDTypes = DTypeSet::Where(IsFloating);
inline constexpr DTypeSet kExactDTypes = {kAnyDType.bits & ~kFloatDTypes.bits};
inline constexpr DTypeSet kIntDTypes = {kExactDTypes.bits & kNumberDTypes.bits};
inline constexpr DTypeSet kNoDType = {};

// The floats that carry the bytes of real models.
inline constexpr DTypeSet kModelDTypes =
    DTypeSet::Of({DType::kFloat16, DType::kBFloat16, DType::kFloat32});

// One for each size of element, to move bits with.
inline constexpr DTypeSet kBitDTypes =
    DTypeSet::Of({DType::kUInt8, DType::kInt16, DType::kInt32, DType::kInt64});

// The member of kBitDTypes that has the size of `dtype`.
constexpr DType BitsDType(DType dtype) {
  const int size = SizeOf(dtype);
  if (size <= 2) return size == 1 ? DType::kUInt8 : DType::kInt16;
  return size == 4 ? DType::kInt32 : DType::kInt64;
}

// Calls `visit(T{}, index)` for each dtype of a set, and compiles it for no
// other.
template <DTypeSet kSet, class Visitor>
constexpr void ForEachDTypeIn([[maybe_unused]] Visitor visit) {
#define GEMOPS_ROW(dtype, T, ...)               \
  if constexpr (kSet.Has(DType::dtype)) {       \
    visit(T{}, static_cast<int>(DType::dtype)); \
  }
  GEMOPS_FOR_EACH_DTYPE(GEMOPS_ROW)
#undef GEMOPS_ROW
}

}  // namespace gemops

#endif  // GEMOPS_DEVICE_DTYPE_SET_H_
