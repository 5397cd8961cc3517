#include "gemops/fuse/cuda/reduce.h"
#include "gemops/fuse/cuda/walk.cuh"

namespace gemops::fuse {
namespace {

template <class Walk, ReduceOp kOp>
__global__ void __launch_bounds__(kMostRowThreads)
    ReduceDense(const __grid_constant__ ReduceArguments args) {
  Walk walk(args);
  auto total = walk.template Start<kOp>();
  for (uint32_t batch = 0; batch < walk.batches(); ++batch) {
    walk.Take(batch);
    walk.Reduce(total,
                walk.template Load<float, AccessPattern::kPacked, 0b11>(0));
  }
  walk.StoreTotals(1, walk.template Finish<0>(total));
}

template <class Walk>
const void* KernelOf(ReduceOp reduce_op) {
  void (*const by_op[])(ReduceArguments) = {ReduceDense<Walk, ReduceOp::kSum>,
                                            ReduceDense<Walk, ReduceOp::kMax>,
                                            ReduceDense<Walk, ReduceOp::kMin>};
  return reinterpret_cast<const void*>(by_op[static_cast<int>(reduce_op)]);
}

template <int kWidth>
const void* KernelOf(Traversal traversal, ReduceOp reduce_op) {
  return traversal == Traversal::kRows
             ? KernelOf<RowWalk<ReduceArguments, 2, 1, kWidth, kReducedPacks>>(
                   reduce_op)
             : KernelOf<ColumnWalk<ReduceArguments, 2, 1, kWidth>>(reduce_op);
}

}  // namespace

const void* ReduceKernel(Traversal traversal, ReduceOp reduce_op, int width) {
  return width == 1 ? KernelOf<1>(traversal, reduce_op)
                    : KernelOf<4>(traversal, reduce_op);
}

}  // namespace gemops::fuse
