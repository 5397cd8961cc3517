// CUB's radix sort, compiled once. Free of Abseil, for nvcc.

#ifndef GEMOPS_ENGINES_SORT_RADIX_H_
#define GEMOPS_ENGINES_SORT_RADIX_H_

#include <cstddef>
#include <cstdint>

namespace gemops::sort {

struct RadixBuffers {
  uint32_t count;
  bool has_wide_keys;  // Whether keys have 64 bits instead of 32.
  // Double buffers. The pairs are in element 0 both before and after a sort,
  // which may swap the two pointers.
  std::byte* keys[2];
  uint32_t* values[2];
  std::byte* spare;
  size_t spare_bytes;
};

// Sorts by the keys' lowest `bits`, and returns a cudaError_t. Without `spare`,
// it only sets `spare_bytes`.
int RadixSort(RadixBuffers& buffers, int bits, void* stream);

}  // namespace gemops::sort

#endif  // GEMOPS_ENGINES_SORT_RADIX_H_
