// The TaskGroup of program-inl.h on a GPU, and its kernel.

#ifndef GEMOPS_ENGINES_ROW_CUDA_TASK_GROUP_CUH_
#define GEMOPS_ENGINES_ROW_CUDA_TASK_GROUP_CUH_

#include <cstdint>

#include "gemops/device/cuda/bad_index.cuh"
#include "gemops/engines/row/cuda/thread_group.cuh"

namespace gemops::cuda {

class TaskGroup {
 public:
  __device__ explicit TaskGroup(const TaskGroupArguments& args)
      : args_(args), thread_group_(args.thread_group) {}

  // A group past the last part repeats that part, because its warp's shuffles
  // need every lane. It stores nothing.
  __device__ int64_t part() const {
    return args_.first + min(thread_group_.index(), args_.count - 1);
  }

  template <class Merge, class Function>
  __device__ __forceinline__ auto Reduce(int64_t count, Function f) {
    using M = lanes::Merging<Merge, decltype(f(0))>;
    auto total = M::Neutral();
#pragma unroll 2
    for (int64_t i = thread_group_.y(); i < count; i += Size()) {
      total = M::Of(total, f(i));
    }
    return thread_group_.Merged<Merge>(total);
  }

  template <class Function>
  __device__ __forceinline__ void ForEach(int64_t count, Function f) const {
#pragma unroll 1
    for (int64_t i = thread_group_.y(); i < count; i += Size()) f(i);
  }

  static __device__ double Load(row::Array array, int64_t i) {
    return LoadNumber(array, i);
  }

  __device__ void Store(row::Array array, int64_t i, double value) const {
    if (array.data != nullptr && thread_group_.index() < args_.count) {
      StoreNumber(array, i, value);
    }
  }

  __device__ void StoreOnce(row::Array array, int64_t i, double value) const {
    if (thread_group_.y() == 0) Store(array, i, value);
  }

  __device__ void Prefetch(row::Array array, int64_t i) const {
    if (array.data == nullptr || thread_group_.y() != 0) return;
    const int size = array.dtype == DType::kFloat64   ? 8
                     : array.dtype == DType::kFloat32 ? 4
                                                      : 2;
    cuda::Prefetch(array.data + i * size);
  }

  static __device__ bool All(bool holds) { return WarpAll(holds); }

  __device__ void ReportBadIndex() const {
    cuda::ReportBadIndex(args_.bad_index);
  }

 private:
  __device__ uint32_t Size() const {
    return args_.thread_group.warps << args_.thread_group.lane_shift;
  }

  const TaskGroupArguments& args_;
  ThreadGroup<kWarp * sizeof(lanes::Pair<double>), /*kAcross=*/false>
      thread_group_;
};

template <class Program>
__global__ void __launch_bounds__(kWarp* kWarp)
    RunTaskGroups(const __grid_constant__ TaskGroupArguments args) {
  TaskGroup group(args);
  AwaitPriorKernel();
  reinterpret_cast<const Program&>(args.program).Run(group, group.part());
}

}  // namespace gemops::cuda

#endif  // GEMOPS_ENGINES_ROW_CUDA_TASK_GROUP_CUH_
