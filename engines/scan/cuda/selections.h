// The contract between the host code of sorts and their CUDA kernels.

#ifndef GEMOPS_ENGINES_SCAN_CUDA_SELECTIONS_H_
#define GEMOPS_ENGINES_SCAN_CUDA_SELECTIONS_H_

#include <cstddef>
#include <cstdint>

#include "gemops/engines/scan/work.h"
#include "gemops/ops/cuda/walker.h"

namespace gemops::scan {

// Rows are cut into chunks that fit on chip, and each gives its first k in
// order. Those of a row lie side by side, as a shorter row for the next round,
// in which ties are still in their first order.
struct ChunkArguments {
  Selection selection;
  const int64_t* origins;  // Each element's first position, after a round.
  int64_t kept;            // Of each row.
  cuda::Divider chunks;    // In a row.
  uint32_t capacity;       // Of a chunk.
  int crew;                // The threads that share one.
};

struct ChunkKernel {
  const void* function;
  int threads;
  int crew;
  int capacity;
};

// Each takes as much of `length` as it can.

// Takes out the least, k times over.
inline constexpr int kLongestPicked = 1024;
ChunkKernel PickKernel(DType dtype, int64_t length);

// Ranks only what passes a threshold.
inline constexpr int kMostSifted = 128;
ChunkKernel SiftKernel(DType dtype);

inline constexpr int kLongestInWarp = 256;
ChunkKernel WarpSortKernel(DType dtype, int64_t length);

inline constexpr int kLongestInBlock = 4096;
ChunkKernel BlockSortKernel(DType dtype, int64_t length);

// The one whose k come in their first order, and so need another round.
ChunkKernel NarrowKernel(DType dtype, int capacity);

// For rows whose chunks of kLongestInBlock are each sorted. It has a thread for
// each element.
struct MergeArguments {
  Selection selection;
  const int64_t* origins;
  cuda::Divider length;
};

const void* MergeKernel(DType dtype);

// For a sort of all rows at once. A value is an element's number among them
// all, and a key has the row above the element's own key. If that takes 64
// bits, a second sort goes by the rows.
struct PairArguments {
  Selection selection;
  const int64_t* origins;
  std::byte* keys;
  uint32_t* numbers;
  bool has_wide_keys;
  bool has_only_rows;
  cuda::Divider length;
  cuda::Divider k;
};

inline constexpr int kPairItems = 4;

// Before the sort, and after it.
const void* WritePairsKernel(DType dtype);
const void* ReadPairsKernel(DType dtype);

}  // namespace gemops::scan

#endif  // GEMOPS_ENGINES_SCAN_CUDA_SELECTIONS_H_
