// The contract between the scans' host code and their CUDA kernels.

#ifndef GEMOPS_ENGINES_SCAN_CUDA_KERNELS_H_
#define GEMOPS_ENGINES_SCAN_CUDA_KERNELS_H_

#include <cstddef>
#include <cstdint>

#include "gemops/engines/scan/work.h"
#include "gemops/ops/cuda/walker.h"

namespace gemops::scan {

struct ScanKernel {
  const void* function;
  int width;  // The elements in a thread's pack.
  int packs;  // The packs that a thread holds at once.
  int state_bytes;
};

// Each node of the tree of tile totals has 2^kBranchBits children.
inline constexpr int kBranchBits = 5;

// The arguments of a scan along contiguous rows. The rows lie end to end, and
// each block takes a tile of their elements.
struct RowArguments {
  Scan scan;
  bool is_aligned;  // Whether whole packs can be loaded and stored as vectors.
  uint32_t tile;
  // The row length, capped at the length of two tiles.
  cuda::Divider period;
  // Where tiles publish their totals to later tiles, or null if no row crosses
  // a tile's edge. It starts as zeros, and has a word for each 32 bits of a
  // state, for each level of the tree and each tile.
  uint64_t* tile_states;
};

ScanKernel RowKernel(DType dtype, Scanner scanner);

// The arguments of a scan down columns. A block walks down a strip of adjacent
// packs, or down a piece of that strip.
struct ColumnArguments {
  Scan scan;
  bool is_aligned;
  int64_t packs;    // The number of packs across `inner`.
  int group_shift;  // A strip is 2^group_shift packs wide.
  cuda::Divider strips;
  int64_t piece;
  // If there are several pieces, a first launch sets `leaves_totals`, and
  // writes the total of each piece and pack here instead of writing results.
  std::byte* totals;
  bool leaves_totals;
};

ScanKernel ColumnKernel(DType dtype, Scanner scanner);

}  // namespace gemops::scan

#endif  // GEMOPS_ENGINES_SCAN_CUDA_KERNELS_H_
