#include "gemops/fuse/cuda/folds.h"
#include "gemops/fuse/cuda/walk.cuh"

namespace gemops::fuse {
namespace {

template <class Walk, Merge kMerge>
__global__ void __launch_bounds__(kMostRowThreads)
    FoldDense(const __grid_constant__ FoldArguments args) {
  Walk walk(args);
  auto total = walk.template Start<kMerge>();
  for (uint32_t batch = 0; batch < walk.batches(); ++batch) {
    walk.Take(batch);
    walk.Fold(total, walk.template Load<float, Spread::kPacked, 0b11>(0));
  }
  walk.StoreTotals(1, walk.template Finish<0>(total));
}

template <class Walk>
const void* KernelOf(Merge merge) {
  void (*const by_merge[])(FoldArguments) = {FoldDense<Walk, Merge::kSum>,
                                             FoldDense<Walk, Merge::kMax>,
                                             FoldDense<Walk, Merge::kMin>};
  return reinterpret_cast<const void*>(by_merge[static_cast<int>(merge)]);
}

template <int kWidth>
const void* KernelOf(Form form, Merge merge) {
  return form == Form::kRows
             ? KernelOf<RowWalk<FoldArguments, 2, 1, kWidth, kFoldedPacks>>(
                   merge)
             : KernelOf<ColumnWalk<FoldArguments, 2, 1, kWidth>>(merge);
}

}  // namespace

const void* FoldKernel(Form form, Merge merge, int width) {
  return width == 1 ? KernelOf<1>(form, merge) : KernelOf<4>(form, merge);
}

}  // namespace gemops::fuse
