// The contract between the CUDA elementwise engine and its kernels. Pointwise
// ops and copies both run on it.

#ifndef GEMOPS_OPS_CUDA_ELEMENTWISE_H_
#define GEMOPS_OPS_CUDA_ELEMENTWISE_H_

#include <cstdint>

#include "gemops/device/plan.h"
#include "gemops/ops/cuda/walker.h"
#include "gemops/ops/kernel.h"

namespace gemops::cuda {

// The kernels of one op and dtype, best first.
enum class Access {
  kVectors,          // 16 bytes at a time; nothing needs converting.
  kVectorsBySingle,  // Likewise, with one `b` for each vector.
  kPacks,            // kPackElements at a time, of any dtypes.
  kTiles,     // Single elements; transposed inputs turn in shared memory.
  kElements,  // Single elements: anything at all.
};

inline constexpr int kPackElements = 4;

// What one thread moves. With 2048 threads on a multiprocessor, either keeps at
// least the 32 KiB in flight that an H100 needs.
constexpr int VectorsPerThread(bool of_two_inputs) {
  return of_two_inputs ? 1 : 2;
}
constexpr int ElementsPerThread(DType dtype) {
  return SizeOf(dtype) == 8 ? 4 : 8;
}

// A tile has a warp's worth of rows.
inline constexpr int kTileRows = 32;
constexpr int TileColumns(DType dtype) { return 8 * ElementsPerThread(dtype); }

struct ElementwiseArguments {
  Slot slots[kSlots];
  Immediate parameter;
  DType dtype;
  // Inputs that stay put along the innermost axis.
  bool repeats[kSlots];
  // Whether some input's vectors are not aligned.
  bool misaligned;
  int* zero_division;

  // The walker's iterations: vectors, packs, tiles or elements.
  uint32_t count;
  // For kVectors over one axis: the elements after the last whole vector.
  uint32_t tail;

  // For kTiles. Blocks go along the columns, then the rows, then the walker.
  struct TileAxis {
    uint32_t size;
    Divider tiles;
    uint32_t stride[kSlots];
  } columns, rows;

  Walker<uint32_t> walker;
};

struct ElementwiseKernels : Compiled {
  const void* by_dtype[kDTypeCount][5];  // Then by Access.
};

extern const Engine kElementwiseEngine;

}  // namespace gemops::cuda

#endif  // GEMOPS_OPS_CUDA_ELEMENTWISE_H_
