// The threads that share a line or a team's part, and how they merge results.

#ifndef GEMOPS_ENGINES_ROW_CUDA_CREW_CUH_
#define GEMOPS_ENGINES_ROW_CUDA_CREW_CUH_

#include <cstddef>
#include <cstdint>

#include "gemops/engines/row/cuda/cluster_mail.cuh"
#include "gemops/engines/row/cuda/engine.h"
#include "gemops/engines/row/cuda/words.cuh"
#include "gemops/ops/cuda/packs.cuh"

namespace gemops::cuda {

// One number of an array of any float.
__device__ __forceinline__ double LoadNumber(line::Array array, int64_t i) {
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
__device__ __forceinline__ void StoreNumber(line::Array array, int64_t i,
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

// Each warp posts its results on a board of kBoardBytes, which all then read.
template <int kBoardBytes, bool kAcross>
class Crew {
 public:
  __device__ __forceinline__ explicit Crew(const CrewShape& shape)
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

  // Call both before the first Merged(): a block that has not started has no
  // board to post on.
  __device__ __forceinline__ void InitCluster() const {
    if (IsCluster()) ClusterMail::Init();
  }
  __device__ __forceinline__ void AwaitCluster() const {
    if (IsCluster()) ClusterMail::AwaitInit();
  }

  // Every thread gets the same bits, as merging is commutative.
  template <class Merge, class R>
  __device__ __forceinline__ R Merged(R value) {
    using M = lanes::Merging<Merge, R>;
    value = MergedInWarp<M>(value);
    if (shape_.warps == 1) return value;

    // With two boards, one barrier does for each merge.
    const uint32_t turn = turns_++;
    R* const board = reinterpret_cast<R*>(Boards() + turn % 2 * kBoardBytes);
    const uint32_t lane = threadIdx.x % kWarp;
    R* const place = board + member_ / kWarp * Across();
    if (IsCluster()) {
      const ClusterMail mail(turn);
      if (lane >> shape_.cluster_shift == 0) mail.Send(value, place, lane);
      mail.Await(shape_.warps * sizeof(R));
    } else {
      if (lane < Across()) place[lane] = value;
      __syncthreads();
    }
    value = M::Neutral();
#pragma unroll 1
    for (uint32_t i = lane; i < shape_.warps * Across(); i += kWarp) {
      value = M::Of(value, board[i]);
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

  static __device__ std::byte* Boards() {
    __shared__ uint4 boards[2 * kBoardBytes / sizeof(uint4)];
    return reinterpret_cast<std::byte*>(boards);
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

  const CrewShape& shape_;
  uint32_t index_;
  uint32_t member_;
  uint32_t turns_ = 0;
};

}  // namespace gemops::cuda

#endif  // GEMOPS_ENGINES_ROW_CUDA_CREW_CUH_
