// The exchange step of a reduction over a cluster: each block stores its
// partial results straight into the shared memory of the others.
//
// A cluster barrier would work too, but its fence waits for all of a thread's
// loads and empties the L1 cache. Here a block only counts the bytes that
// arrive.

#ifndef GEMOPS_ENGINES_ROW_CUDA_CLUSTER_REDUCTION_CUH_
#define GEMOPS_ENGINES_ROW_CUDA_CLUSTER_REDUCTION_CUH_

#include <cstdint>

#include "gemops/ops/cuda/packs.cuh"

namespace gemops::cuda {

// One round of the exchange. No block can be two rounds ahead of another, so
// the rounds alternate between two mbarriers.
class ClusterReduction {
 public:
  // Every thread calls Init() and then AwaitInit() before the first round.
  static __device__ __forceinline__ void Init() {
    if constexpr (kHasClusters) {
      if (threadIdx.x < 2) InitMbarrier(Mbarrier(threadIdx.x));
      ClusterArrive();
    }
  }
  static __device__ __forceinline__ void AwaitInit() {
    if constexpr (kHasClusters) ClusterWait();
  }

  __device__ explicit ClusterReduction(uint32_t round) : round_(round) {}

  // Stores `value` at `place` in the shared memory of the cluster's block
  // number `block`, which may be this one.
  template <class Value>
  __device__ __forceinline__ void Send([[maybe_unused]] Value value,
                                       [[maybe_unused]] const Value* place,
                                       [[maybe_unused]] uint32_t block) const {
    if constexpr (kHasClusters) {
      const uint32_t mbarrier = AddressInBlock(Mbarrier(round_ % 2), block);
      uint32_t to = AddressInBlock(SharedAddress(place), block);
      const auto words = BitCast<WordsOf<Value>>(value);
#pragma unroll
      for (const uint32_t word : words.word) {
        StoreAsync(to, word, mbarrier);
        to += sizeof(word);
      }
    }
  }

  // Waits until this block has been sent `bytes`. Every thread calls it.
  __device__ __forceinline__ void Await([[maybe_unused]] uint32_t bytes) const {
    if constexpr (kHasClusters) {
      const uint32_t mbarrier = Mbarrier(round_ % 2);
      if (threadIdx.x == 0) ArriveExpecting(mbarrier, bytes);
      AwaitPhase(mbarrier, round_ / 2 % 2);
    }
  }

 private:
  static __device__ uint32_t Mbarrier(uint32_t which) {
    __shared__ uint64_t mbarriers[2];
    return SharedAddress(mbarriers + which);
  }

  [[maybe_unused]] const uint32_t round_;
};

}  // namespace gemops::cuda

#endif  // GEMOPS_ENGINES_ROW_CUDA_CLUSTER_REDUCTION_CUH_
