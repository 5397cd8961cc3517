#include "gemops/engines/matvec/cpu/unpack.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "gemops/device/dtype.h"
#include "gemops/ops/cpu/tile.h"

namespace gemops::matvec {
namespace {

float HalfValue(int bits) {
  return static_cast<float>(
      std::bit_cast<Float16>(static_cast<uint16_t>(bits)));
}

// The value of one code, less the zero point. LoadCodes() in readers-inl.h
// explains the 8-bit floats.
float CodeAt(const Format& format, const Product& product, int64_t output,
             int64_t input) {
  const bool is_packed = format.packing != Packing::kNone;
  int code = static_cast<int>(
      *product.weight.At(output, is_packed ? input / 2 : input));
  if (format.dtype == DType::kFloat8E5M2) return HalfValue(code << 8);
  if (format.dtype == DType::kFloat8E4M3FN) {
    if ((code & 0x7F) == 0x7F) return NAN;
    return 256 * HalfValue((code & 0x80) << 8 | (code & 0x7F) << 7);
  }
  if (is_packed) {
    const bool is_high =
        (input % 2 == 1) == (format.packing == Packing::kLowFirst);
    code = is_high ? code >> 4 : code & 15;
  }
  const int range = is_packed ? 16 : 256;
  if (format.dtype == DType::kInt8 && code >= range / 2) code -= range;
  return static_cast<float>(code - format.zero_point);
}

}  // namespace

void Unpack(const Format& format, const Product& product, int64_t output,
            int64_t first_input, absl::Span<float> weights) {
  const int64_t end = first_input + std::ssize(weights);
  for (int64_t input = first_input, group = input / format.group; input < end;
       ++group) {
    float scale = 0;
    cpu::Cast(product.scales.At(output, group), format.scale_dtype, &scale,
              DType::kFloat32, 1);
    for (; input < std::min(end, (group + 1) * format.group); ++input) {
      weights[input - first_input] =
          CodeAt(format, product, output, input) * scale;
    }
  }
}

}  // namespace gemops::matvec
