#include "gemops/device/dtype.h"

#include <cstdint>
#include <ostream>
#include <string_view>

#include "hwy/base.h"

namespace gemops {

std::string_view NameOf(DType dtype) { return internal::TraitsOf(dtype).name; }

std::ostream& operator<<(std::ostream& stream, DType dtype) {
  return stream << NameOf(dtype);
}

Float16::Float16(float value)
    : bits(hwy::BitCastScalar<uint16_t>(hwy::F16FromF32(value))) {}

Float16::operator float() const {
  return hwy::F32FromF16(hwy::BitCastScalar<hwy::float16_t>(bits));
}

BFloat16::BFloat16(float value)
    : bits(hwy::BitCastScalar<uint16_t>(hwy::BF16FromF32(value))) {}

BFloat16::operator float() const {
  return hwy::F32FromBF16(hwy::BitCastScalar<hwy::bfloat16_t>(bits));
}

}  // namespace gemops
