// Skinny products, as the matvec engine and the compiler see them: plain data,
// free of Abseil and Highway, for nvcc and NVRTC. Strides are in bytes.

#ifndef GEMOPS_OPS_MATVEC_H_
#define GEMOPS_OPS_MATVEC_H_

#include <cstddef>
#include <cstdint>

#include "gemops/device/dtype.h"

namespace gemops::matvec {

// The most rows that an input may have.
inline constexpr int kMostRows = 16;

// The most products that share one launch.
inline constexpr int kMostProducts = 4;

// Which half of a byte holds the earlier of two 4-bit codes.
enum class Packing : uint8_t { kNone, kLowFirst, kHighFirst };

// How weights are stored. A quantized weight is (code - zero_point) * scale,
// computed in float32 and rounded once to the input's dtype.
struct Format {
  bool operator==(const Format&) const = default;

  constexpr bool is_quantized() const { return group > 0; }

  // The input's dtype; or that of the codes, which is int8, uint8 or an 8-bit
  // float. Packed codes are signed if it is int8.
  DType dtype;
  Packing packing = Packing::kNone;
  DType scale_dtype = DType::kFloat32;  // That, or the input's.
  int32_t zero_point = 0;               // Only unsigned codes have another.
  // How many consecutive weights of an output share a scale; 0 if none has one.
  int64_t group = 0;
};

// A matrix in memory.
template <class Byte>
struct Matrix {
  constexpr Byte* At(int64_t row, int64_t column) const {
    return data + row * row_stride + column * column_stride;
  }

  Byte* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 0;
};

// out = input * weight^T + bias, summed in float32 and rounded once.
struct Product {
  int64_t outputs;
  // [outputs, inputs], or with half as many columns if its codes are packed.
  Matrix<const std::byte> weight;
  Matrix<const std::byte> scales;  // [outputs, inputs / group], or null.
  Matrix<const std::byte> bias;    // [rows, outputs], or null.
  Matrix<std::byte> out;           // [rows, outputs].
};

// Products of one input. No size is 0 or needs more than 31 bits, and no `out`
// overlaps anything else.
struct Work {
  // That of the input, the biases and the results: float32 or a half.
  DType dtype;
  Format format;
  int32_t rows;
  int32_t count;  // Of the products.
  int64_t inputs;
  // [rows, inputs], with dense rows. On an accelerator, rows that are a whole
  // number of 16-byte vectors long also start at multiples of 16.
  Matrix<const std::byte> input;
  Product products[kMostProducts];
};

}  // namespace gemops::matvec

#endif  // GEMOPS_OPS_MATVEC_H_
