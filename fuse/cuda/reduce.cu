#include "gemops/fuse/cuda/reduce.h"
#include "gemops/fuse/cuda/walk.cuh"

namespace gemops::fuse {
namespace {

template <class T, class Walk, ReduceOp kOp>
__global__ void __launch_bounds__(kMostRowThreads)
    ReduceDense(const __grid_constant__ ReduceArguments args) {
  Walk walk(args);
  auto total = walk.template Start<T, kOp>();
  for (uint32_t batch = 0; batch < walk.batches(); ++batch) {
    walk.Take(batch);
    walk.Reduce(total, walk.template Load<T, AccessPattern::kPacked, 0b11>(0));
  }
  walk.StoreTotals(1, walk.template Finish<0>(total));
}

template <class T, class Walk>
const void* KernelOf(ReduceOp reduce_op) {
  void (*const by_op[])(ReduceArguments) = {
      ReduceDense<T, Walk, ReduceOp::kSum>,
      ReduceDense<T, Walk, ReduceOp::kMax>,
      ReduceDense<T, Walk, ReduceOp::kMin>};
  return reinterpret_cast<const void*>(by_op[static_cast<int>(reduce_op)]);
}

template <class T, int kWidth>
const void* KernelOf(Traversal traversal, ReduceOp reduce_op) {
  return traversal == Traversal::kRows
             ? KernelOf<T,
                        RowWalk<ReduceArguments, 2, 1, kWidth, kReducedPacks>>(
                   reduce_op)
             : KernelOf<T, ColumnWalk<ReduceArguments, 2, 1, kWidth>>(
                   reduce_op);
}

template <class T>
const void* KernelOf(Traversal traversal, ReduceOp reduce_op, int width) {
  return width == 1 ? KernelOf<T, 1>(traversal, reduce_op)
                    : KernelOf<T, 4>(traversal, reduce_op);
}

}  // namespace

const void* ReduceKernel(Traversal traversal, ReduceOp reduce_op, DType dtype,
                         int width) {
  if (dtype == DType::kFloat32) {
    return KernelOf<float>(traversal, reduce_op, width);
  }
  if (dtype == DType::kFloat64) {
    return KernelOf<double>(traversal, reduce_op, width);
  }
  return KernelOf<int64_t>(traversal, reduce_op, width);
}

}  // namespace gemops::fuse
