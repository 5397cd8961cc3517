// Reducing a tile of float32 whose rows are dense.

#ifndef GEMOPS_FUSE_CPU_REDUCE_H_
#define GEMOPS_FUSE_CPU_REDUCE_H_

#include "gemops/fuse/kernel/traversal.h"
#include "gemops/ops/cpu/tile.h"

namespace gemops::fuse {

// Combines row i into `totals[i]`, in an order that follows from its
// length alone.
void ReduceTileRows(ReduceOp reduce_op, const cpu::Tile& tile,
                    cpu::Extent extent, double* totals);

// Combines column i into `totals[i]`. The array has room for whole
// vectors.
void ReduceTileColumns(ReduceOp reduce_op, const cpu::Tile& tile,
                       cpu::Extent extent, float* totals);

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_CPU_REDUCE_H_
