// The contract between the bag engine's host code and its CUDA kernels.

#ifndef GEMOPS_ENGINES_BAG_CUDA_KERNELS_H_
#define GEMOPS_ENGINES_BAG_CUDA_KERNELS_H_

#include <cstddef>
#include <cstdint>

#include "gemops/engines/bag/work.h"

namespace gemops::bag {

// One thread walks a bag for each pack of columns. So that a long bag does not
// hold up the rest, a first launch sums each piece of the entries that lies
// within one bag, and the bag then adds those sums.
struct Arguments {
  Work work;
  int64_t packs;  // In a row, and at least 1.
  // Null if there is no first launch: each piece's row of sums, in the type
  // that they are computed in, and its number of entries that count.
  std::byte* piece_sums;
  int64_t* piece_sizes;
  bool sums_pieces;  // Whether this is the first launch.
  int* bad_index;
};

// A pack is 16 bytes if `has_vectors`, and else one element.
const void* BagKernel(DType dtype, bool has_vectors, bool is_max);

}  // namespace gemops::bag

#endif  // GEMOPS_ENGINES_BAG_CUDA_KERNELS_H_
