// Folding a tile of float32 whose rows are dense.

#ifndef GEMOPS_FUSE_CPU_FOLDS_H_
#define GEMOPS_FUSE_CPU_FOLDS_H_

#include "gemops/fuse/form.h"
#include "gemops/ops/cpu/tile.h"

namespace gemops::fuse {

// Merges each row into its own of `totals`, in an order that follows from its
// length alone.
void FoldTileRows(Merge merge, const cpu::Tile& tile, cpu::Extent extent,
                  double* totals);

// Merges each column into its own of `totals`, which has room for whole
// vectors.
void FoldTileColumns(Merge merge, const cpu::Tile& tile, cpu::Extent extent,
                     float* totals);

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_CPU_FOLDS_H_
