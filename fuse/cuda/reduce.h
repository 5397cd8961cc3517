#ifndef GEMOPS_FUSE_CUDA_REDUCE_H_
#define GEMOPS_FUSE_CUDA_REDUCE_H_

#include "gemops/device/dtype.h"
#include "gemops/fuse/cuda/geometry.h"

namespace gemops::fuse {

// Dense elements as [outer, inner], and then their totals.
using ReduceArguments = Arguments<2, 2, 0>;

// The first tier's kernel, for packs of `width` elements: 1 or 4. `dtype` is
// float32, float64 or int64.
const void* ReduceKernel(Traversal traversal, ReduceOp reduce_op, DType dtype,
                         int width);

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_CUDA_REDUCE_H_
