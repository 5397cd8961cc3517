// The contract between the bag engine's host code and its CUDA kernels.

#ifndef GEMOPS_ENGINES_BAG_CUDA_KERNELS_H_
#define GEMOPS_ENGINES_BAG_CUDA_KERNELS_H_

#include <cstddef>
#include <cstdint>

#include "gemops/engines/bag/work.h"

namespace gemops::bag {

// One thread walks a bag for a few columns. So that a long bag does not
// hold up the rest, a first launch sums each piece of the entries that lies
// within one bag, and the bag then adds those sums.
struct Arguments {
  Work work;
  int64_t threads;  // For each bag.
  // Null if there is no first launch: each piece's row of sums, in the type
  // that they are computed in, and its number of entries that count.
  std::byte* piece_sums;
  int64_t* piece_sizes;
  bool sums_pieces;  // Whether this is the first launch.
  int* bad_index;
};

// The columns that a thread has.
enum class Columns : uint8_t {
  kVector,  // 16 aligned bytes.
  kSpread,  // kSpreadColumns, which lie as many apart as a bag has threads.
  kSingle,
};
inline constexpr int kSpreadColumns = 4;

const void* BagKernel(DType dtype, Columns columns, bool is_max);

}  // namespace gemops::bag

#endif  // GEMOPS_ENGINES_BAG_CUDA_KERNELS_H_
