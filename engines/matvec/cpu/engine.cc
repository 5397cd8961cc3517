#include "gemops/engines/matvec/engine.h"

#include <bit>
#include <cmath>
#include <cstdint>

#include "gemops/ops/cpu/tile.h"

namespace gemops::matvec {
namespace {

float Read(const std::byte* from, DType dtype) {
  float value = 0;
  cpu::Cast(from, dtype, &value, DType::kFloat32, 1);
  return value;
}

float Code(const Format& format, uint8_t bits, int64_t input) {
  if (format.dtype == DType::kFloat8E5M2) {
    return static_cast<float>(std::bit_cast<Float16, uint16_t>(bits << 8));
  }
  if (format.dtype == DType::kFloat8E4M3FN) {
    if ((bits & 0x7F) == 0x7F) return NAN;
    const uint16_t half = (bits & 0x80) << 8 | (bits & 0x7F) << 7;
    return 256 * static_cast<float>(std::bit_cast<Float16>(half));
  }
  int code = bits;
  int range = 256;
  if (format.packing != Packing::kNone) {
    const bool is_high =
        (input % 2 == 1) == (format.packing == Packing::kLowFirst);
    code = is_high ? code >> 4 : code & 15;
    range = 16;
  }
  if (format.dtype == DType::kInt8 && code >= range / 2) code -= range;
  return static_cast<float>(code - format.zero_point);
}

float Weight(const Work& work, const Product& product, int64_t output,
             int64_t input) {
  const Format& format = work.format;
  const std::byte* from = product.weight.At(
      output, format.packing == Packing::kNone ? input : input / 2);
  if (!format.is_quantized()) return Read(from, work.dtype);
  const float exact =
      Code(format, static_cast<uint8_t>(*from), input) *
      Read(product.scales.At(output, input / format.group), format.scale_dtype);
  alignas(float) std::byte rounded[sizeof(float)];
  cpu::Cast(&exact, DType::kFloat32, rounded, work.dtype, 1);
  return Read(rounded, work.dtype);
}

}  // namespace

absl::Status RunOnCpu(const Stream&, const Work& work) {
  for (int i = 0; i < work.count; ++i) {
    const Product& product = work.products[i];
    for (int64_t output = 0; output < product.outputs; ++output) {
      for (int row = 0; row < work.rows; ++row) {
        float sum = 0;
        for (int64_t input = 0; input < work.inputs; ++input) {
          sum += Weight(work, product, output, input) *
                 Read(work.input.At(row, input), work.dtype);
        }
        if (product.bias.data != nullptr) {
          sum += Read(product.bias.At(row, output), work.dtype);
        }
        cpu::Cast(&sum, DType::kFloat32, product.out.At(row, output),
                  work.dtype, 1);
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace gemops::matvec
