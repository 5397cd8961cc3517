// Values that the blocks of a cluster send into each other's shared memory.
//
// A barrier for the cluster would do, but its fence waits for all of a thread's
// loads and empties the L1 cache. Here a block only counts the bytes that come.

#ifndef GEMOPS_ENGINES_ROW_CUDA_CLUSTER_MAIL_CUH_
#define GEMOPS_ENGINES_ROW_CUDA_CLUSTER_MAIL_CUH_

#include <cstdint>

#include "gemops/ops/cuda/packs.cuh"

namespace gemops::cuda {

template <class Value>
struct WordsOf {
  uint32_t word[sizeof(Value) / sizeof(uint32_t)];
};

// One round of mail. No block can be two rounds ahead of another, so rounds
// take turns with two counters.
class ClusterMail {
 public:
  // Every thread calls these two before the first round.
  static __device__ __forceinline__ void Open() {
    if constexpr (kHasClusters) {
      if (threadIdx.x < 2) {
        asm volatile(
            "mbarrier.init.shared::cta.b64 [%0], 1;"
            "fence.mbarrier_init.release.cluster;" ::"r"(Counter(threadIdx.x))
            : "memory");
      }
      asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
    }
  }
  static __device__ __forceinline__ void AwaitOpen() {
    if constexpr (kHasClusters) {
      asm volatile("barrier.cluster.wait;" ::: "memory");
    }
  }

  __device__ explicit ClusterMail(uint32_t round) : round_(round) {}

  // To where `place` is in the shared memory of another block, or of this one.
  template <class Value>
  __device__ __forceinline__ void Send([[maybe_unused]] Value value,
                                       [[maybe_unused]] const Value* place,
                                       [[maybe_unused]] uint32_t block) const {
    if constexpr (kHasClusters) {
      const uint32_t counter = InBlock(Counter(round_ % 2), block);
      uint32_t to = InBlock(__cvta_generic_to_shared(place), block);
      const auto words = BitCast<WordsOf<Value>>(value);
#pragma unroll
      for (const uint32_t word : words.word) {
        asm volatile(
            "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 "
            "[%0], %1, [%2];" ::"r"(to),
            "r"(word), "r"(counter)
            : "memory");
        to += sizeof(word);
      }
    }
  }

  // Every thread waits until its block has been sent so many.
  __device__ __forceinline__ void Await([[maybe_unused]] uint32_t bytes) const {
    if constexpr (kHasClusters) {
      const uint32_t counter = Counter(round_ % 2);
      if (threadIdx.x == 0) {
        asm volatile(
            "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(
                counter),
            "r"(bytes)
            : "memory");
      }
      uint32_t done = 0;
      while (done == 0) {  // NOLINT(bugprone-infinite-loop): the asm sets it.
        asm volatile(
            "{ .reg .pred p;"
            "mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2;"
            "selp.b32 %0, 1, 0, p; }"
            : "=r"(done)
            : "r"(counter), "r"(round_ / 2 % 2)
            : "memory");
      }
    }
  }

 private:
  static constexpr bool kHasClusters = kArchitecture >= 90;

  static __device__ uint32_t Counter(uint32_t which) {
    __shared__ uint64_t counters[2];
    return __cvta_generic_to_shared(counters + which);
  }

  static __device__ __forceinline__ uint32_t
  InBlock(uint32_t address, [[maybe_unused]] uint32_t block) {
    if constexpr (kHasClusters) {
      asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(block));
    }
    return address;
  }

  [[maybe_unused]] const uint32_t round_;
};

}  // namespace gemops::cuda

#endif  // GEMOPS_ENGINES_ROW_CUDA_CLUSTER_MAIL_CUH_
