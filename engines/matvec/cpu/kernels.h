// The vector loops of the CPU's matvec engine.

#ifndef GEMOPS_ENGINES_MATVEC_CPU_KERNELS_H_
#define GEMOPS_ENGINES_MATVEC_CPU_KERNELS_H_

#include <cstddef>
#include <cstdint>

#include "gemops/device/dtype.h"
#include "gemops/ops/cpu/dot.h"
#include "gemops/ops/matvec.h"

namespace gemops::matvec {

// The loops take the inputs in multiples of this many.
inline constexpr int64_t kInputStep = 32;

template <class Byte>
cpu::Tile TileOf(const Matrix<Byte>& matrix, DType dtype) {
  return {const_cast<std::byte*>(matrix.data), dtype, matrix.row_stride,
          matrix.column_stride};
}

// Some consecutive inputs of some consecutive outputs of a weight.
struct Block {
  Matrix<const std::byte> weight;  // With dense rows.
  int64_t outputs;
  int64_t inputs;  // A multiple of kInputStep.

  // For quantized weights: each output's scales from the block's first one on,
  // and how many inputs that first one covers. Within the block, groups end at
  // multiples of kInputStep. The rows of scales have no gaps.
  cpu::FloatRows scales = {};
  int64_t first_group = 0;
};

// sums += input * block^T, for `rows` rows. Rows of `sums` are padded to a
// multiple of cpu::kDotsInTile.
using DotLoop = void (*)(const Format& format, cpu::FloatRows input, int rows,
                         const Block& block, cpu::FloatRows sums);

// How the dot products multiply.
enum class Arithmetic : uint8_t {
  kFloat32,
  // The instruction that multiplies pairs of bfloat16s. Each float of its input
  // holds such a pair. It takes all denormals for zero.
  kBFloat16Pairs,
};

// Whether this CPU and the SIMD target in use have kBFloat16Pairs.
bool HasBFloat16Pairs();

// The loop for weights of this format that are, or are rounded to, `dtype`.
DotLoop FindDotLoop(DType dtype, const Format& format, Arithmetic arithmetic);

// The loop for a weight that is dense along its outputs: each row of the list
// has the weights of one input.
cpu::RowListLoop FindTransposedLoop(DType dtype);

// Bounds what kBFloat16Pairs can lose by its flushing of denormals: a dot
// product with this row of `count` floats that is at least as large as the
// result has lost less than a float32's rounding. NaN if none is sure to.
// `count` is a multiple of kInputStep.
float LeastTrustedSum(const float* row, int64_t count);

}  // namespace gemops::matvec

#endif  // GEMOPS_ENGINES_MATVEC_CPU_KERNELS_H_
