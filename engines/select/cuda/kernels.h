// The contract between the host code of sorts and their CUDA kernels.

#ifndef GEMOPS_ENGINES_SELECT_CUDA_KERNELS_H_
#define GEMOPS_ENGINES_SELECT_CUDA_KERNELS_H_

#include <cstddef>
#include <cstdint>

#include "gemops/engines/select/work.h"
#include "gemops/ops/cuda/walker.h"

namespace gemops::select {

// Rows are cut into chunks that fit on chip, and each chunk yields its first k
// elements in order. The results of a row's chunks lie side by side, and form a
// shorter row for the next round, in which ties still have their original
// order.
struct ChunkArguments {
  TopKWork work;
  // After the first round, each element's original position.
  const int64_t* origins;
  int64_t kept;          // The number of results per row.
  cuda::Divider chunks;  // The number of chunks per row.
  uint32_t capacity;     // The most elements in a chunk.
  int group_size;        // The threads that share a chunk.
};

struct ChunkKernel {
  const void* function;
  int threads;
  int group_size;
  int capacity;
};

// Each function below returns a kernel whose chunks hold all of `length`, or
// else are as large as that kernel allows.

// This kernel extracts the least remaining element, k times.
inline constexpr int kLongestPicked = 1024;
ChunkKernel PickKernel(DType dtype, int64_t length);

// This kernel finds a threshold, and ranks only the elements up to it.
inline constexpr int kMostFiltered = 128;
ChunkKernel FilterKernel(DType dtype);

inline constexpr int kLongestInWarp = 256;
ChunkKernel WarpSortKernel(DType dtype, int64_t length);

inline constexpr int kLongestInBlock = 4096;
ChunkKernel BlockSortKernel(DType dtype, int64_t length);

// This kernel's k results keep their original order, so they need another round
// to be sorted.
ChunkKernel NarrowKernel(DType dtype, int capacity);

// The arguments of the kernel that merges a row's sorted chunks of
// kLongestInBlock. It has a thread for each element.
struct MergeArguments {
  TopKWork work;
  const int64_t* origins;
  cuda::Divider length;
};

const void* MergeKernel(DType dtype);

// The arguments of the kernels around a radix sort of all rows at once. A
// pair's value is the element's number among all rows, and its key has the
// row's number above the element's own key. If the element's key takes 64 bits,
// a second sort orders by row.
struct PairArguments {
  TopKWork work;
  const int64_t* origins;
  std::byte* keys;
  uint32_t* numbers;
  bool has_wide_keys;
  bool has_only_rows;
  cuda::Divider length;
  cuda::Divider k;
};

inline constexpr int kPairItems = 4;

// The kernels that run before and after the radix sort.
const void* WritePairsKernel(DType dtype);
const void* ReadPairsKernel(DType dtype);

}  // namespace gemops::select

#endif  // GEMOPS_ENGINES_SELECT_CUDA_KERNELS_H_
