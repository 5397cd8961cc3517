// The contract between the count engine's host code and its CUDA kernels.

#ifndef GEMOPS_ENGINES_COUNT_CUDA_KERNELS_H_
#define GEMOPS_ENGINES_COUNT_CUDA_KERNELS_H_

#include <cstdint>

#include "gemops/engines/count/work.h"

namespace gemops::count {

// Work that may be out of range.
template <class Work>
struct Checked {
  Work work;
  int* bad_index;
};

// Takes TileCounts. A warp counts a tile.
const void* TileCountKernel();

// Takes Checked<Compaction>. A block moves a tile.
const void* CompactionKernel(const Compaction& work);

// Takes Checked<Expansion>. A block checks kTile ends, and writes as many
// positions.
const void* ExpansionKernel(DType dtype);

// These two take their work as it is, and run on any number of blocks.
const void* GreatestKernel();
// With `in_shared`, each block first fills bins of its own in dynamic shared
// memory, which are uint32 if they count.
const void* HistogramKernel(DType dtype, bool in_shared);

}  // namespace gemops::count

#endif  // GEMOPS_ENGINES_COUNT_CUDA_KERNELS_H_
