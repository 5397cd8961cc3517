// The contract between the matvec engine's host code and its kernels, which
// both nvcc and NVRTC compile.

#ifndef GEMOPS_ENGINES_MATVEC_CUDA_KERNELS_H_
#define GEMOPS_ENGINES_MATVEC_CUDA_KERNELS_H_

#include <cstdint>

#include "gemops/device/cuda/block.h"
#include "gemops/ops/cuda/walker.h"
#include "gemops/ops/matvec.h"

namespace gemops::matvec {

// A block finds this many outputs at a time, for all the input's rows.
inline constexpr int kTileOutputs = 16;

// A kernel is compiled for up to this many rows, or for kMostRows.
inline constexpr int kFewRows = 8;

inline constexpr int kWarps = cuda::kThreads / cuda::kWarp;

// Weights pass through a ring of stages in shared memory. A stage holds what a
// block multiplies in one step: 2 KiB for each output, with gaps that spread
// those over the banks.
inline constexpr int kStepBytes = 2048;
inline constexpr int kStageBytes = kTileOutputs * (kStepBytes + 64);
inline constexpr int kMostStages = 3;

// A multiprocessor has room for two blocks. As soon as one of those places is
// free, a block of the next kernel takes it, and fills its ring while it waits.
inline constexpr int kResidentBlocks = 2;

// A warp's sums for one of the input's rows. The gap spreads rows over the
// banks of shared memory.
using TileRow = float[kTileOutputs + 4];

// Shared memory has the ring, then two buffers of [kWarps, rows] sums, and then
// the input, if it is kept there.
constexpr int SumBytes(int rows) {
  return 2 * kWarps * rows * static_cast<int>(sizeof(TileRow));
}

// How a kernel reads its weights. All but the last load aligned vectors.
enum class Layout : uint8_t {
  kRows,         // Dense along the inputs.
  kColumns,      // Dense along the outputs.
  kBytes,        // 8-bit ints.
  kFloat8,       // float8_e4m3fn.
  kNibbles,      // 4-bit ints, with scales of the input's dtype.
  kWideNibbles,  // 4-bit ints, with float32 scales.
  kAny,          // One element at a time.
};

// An input in shared memory has its rows so many bytes apart, which puts
// neighbouring ones in different banks.
constexpr int64_t KeptRowStride(int64_t row_bytes) {
  return (row_bytes + 63) / 128 * 128 + 64;
}

struct Arguments : Work {
  // For each product, how many tiles it and those before it have.
  uint32_t tile_ends[kMostProducts];
  cuda::Divider group;  // As in Format.
  uint32_t stages;
  // Whether no kernel that may still be running writes the weights, so that
  // they can be read before it has ended.
  bool has_settled_weights;
  // Whether the input is first copied into shared memory.
  bool keeps_input;
};

// The precompiled kernel for an input of that dtype and so many rows.
const void* KernelFor(Layout layout, DType dtype, int rows);

}  // namespace gemops::matvec

#endif  // GEMOPS_ENGINES_MATVEC_CUDA_KERNELS_H_
