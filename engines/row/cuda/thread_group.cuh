// The group of threads that share a row or a task, and how they reduce their
// results.

#ifndef GEMOPS_ENGINES_ROW_CUDA_THREAD_GROUP_CUH_
#define GEMOPS_ENGINES_ROW_CUDA_THREAD_GROUP_CUH_

#include <cstddef>
#include <cstdint>

#include "gemops/engines/row/cuda/cluster_reduction.cuh"
#include "gemops/engines/row/cuda/engine.h"
#include "gemops/engines/row/cuda/quad.cuh"
#include "gemops/ops/cuda/packs.cuh"

namespace gemops::cuda {

// Loads element `i` of an array of any float dtype.
__device__ __forceinline__ double LoadNumber(row::Array array, int64_t i) {
  if (array.dtype == DType::kFloat32) {
    return LoadAs<float, float>(array.data + 4 * i);
  }
  if (array.dtype == DType::kFloat64) {
    return LoadAs<double, double>(array.data + 8 * i);
  }
  return array.dtype == DType::kFloat16
             ? LoadAs<float, Float16>(array.data + 2 * i)
             : LoadAs<float, BFloat16>(array.data + 2 * i);
}

template <class L>
__device__ __forceinline__ void StoreNumber(row::Array array, int64_t i,
                                            L value) {
  if (array.dtype == DType::kFloat32) {
    return StoreAs<float>(value, array.data + 4 * i);
  }
  if (array.dtype == DType::kFloat64) {
    return StoreAs<double>(value, array.data + 8 * i);
  }
  if (array.dtype == DType::kFloat16) {
    return StoreAs<Float16>(value, array.data + 2 * i);
  }
  StoreAs<BFloat16>(value, array.data + 2 * i);
}

// To reduce across warps, each warp writes its results to a buffer of
// kBufferBytes in shared memory, which all warps then read. With kAcross,
// adjacent threads work on different columns, and x() is the column.
template <int kBufferBytes, bool kAcross>
class ThreadGroup {
 public:
  __device__ __forceinline__ explicit ThreadGroup(const ThreadGroupShape& shape)
      : shape_(shape) {
    if (shape.warps == 1) {
      index_ = blockIdx.x * (blockDim.x >> shape.lane_shift) +
               (threadIdx.x >> shape.lane_shift);
      member_ = threadIdx.x & ((1U << shape.lane_shift) - 1);
    } else {
      index_ = blockIdx.x >> shape.cluster_shift;
      member_ = (blockIdx.x - (index_ << shape.cluster_shift)) * blockDim.x +
                threadIdx.x;
    }
  }

  __device__ uint32_t index() const { return index_; }
  __device__ uint32_t x() const { return member_ & (Across() - 1); }
  __device__ uint32_t y() const {
    return kAcross ? member_ >> shape_.across_shift : member_;
  }

  // Call both before the first Merged(): a block of the cluster that has not
  // started yet has no shared memory to write to.
  __device__ __forceinline__ void InitCluster() const {
    if (IsCluster()) ClusterReduction::Init();
  }
  __device__ __forceinline__ void AwaitCluster() const {
    if (IsCluster()) ClusterReduction::AwaitInit();
  }

  // Reduces `value` over the group. Every thread gets the same bits, since
  // merging is commutative.
  template <class Merge, class R>
  __device__ __forceinline__ R Merged(R value) {
    using M = lanes::Merging<Merge, R>;
    value = MergedInWarp<M>(value);
    if (shape_.warps == 1) return value;

    // Reductions alternate between two buffers, so each needs only one barrier.
    const uint32_t round = rounds_++;
    R* const buffer =
        reinterpret_cast<R*>(SharedBuffers() + round % 2 * kBufferBytes);
    const uint32_t lane = threadIdx.x % kWarp;
    R* const place = buffer + member_ / kWarp * Across();
    if (IsCluster()) {
      const ClusterReduction exchange(round);
      if (lane >> shape_.cluster_shift == 0) exchange.Send(value, place, lane);
      exchange.Await(shape_.warps * sizeof(R));
    } else {
      if (lane < Across()) place[lane] = value;
      __syncthreads();
    }
    value = M::Neutral();
#pragma unroll 1
    for (uint32_t i = lane; i < shape_.warps * Across(); i += kWarp) {
      value = M::Of(value, buffer[i]);
    }
    return MergedInWarp<M>(value);
  }

 private:
  __device__ uint32_t Across() const {
    return kAcross ? 1U << shape_.across_shift : 1;
  }
  __device__ bool IsCluster() const {
    return kHasClusters && !kAcross && shape_.cluster_shift != 0;
  }

  static __device__ std::byte* SharedBuffers() {
    __shared__ uint4 buffers[2 * kBufferBytes / sizeof(uint4)];
    return reinterpret_cast<std::byte*>(buffers);
  }

  template <class M, class R>
  __device__ __forceinline__ R MergedInWarp(R value) const {
    const auto merge = [](R a, R b) { return M::Of(a, b); };
    if (!kAcross && shape_.lane_shift == kWarpShift) {
      return WarpReduce<Butterfly::kDoubling>(value, merge);
    }
    return WarpReduce<Butterfly::kDoublingLoop>(
        value, merge, 1U << shape_.lane_shift, Across());
  }

  const ThreadGroupShape& shape_;
  uint32_t index_;
  uint32_t member_;
  uint32_t rounds_ = 0;
};

}  // namespace gemops::cuda

#endif  // GEMOPS_ENGINES_ROW_CUDA_THREAD_GROUP_CUH_
