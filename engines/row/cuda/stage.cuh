// Stages a warp's short rows in shared memory. Together the rows are one run of
// bytes, which can be moved as aligned vectors whatever their length.

#ifndef GEMOPS_ENGINES_ROW_CUDA_STAGE_CUH_
#define GEMOPS_ENGINES_ROW_CUDA_STAGE_CUH_

#include <cuda_pipeline_primitives.h>

#include <cstddef>
#include <cstdint>

#include "gemops/engines/row/cuda/engine.h"
#include "gemops/ops/cuda/packs.cuh"

namespace gemops::cuda {

// A warp stages kRuns runs, one for each input, of up to kBytes each. Every
// thread of the warp must make every call.
template <class T, int kRuns, int kBytes>
class Stage {
 public:
  // Each run has `bytes` bytes, and this thread's row starts `offset` bytes
  // into it.
  __device__ Stage(uint32_t offset, uint32_t bytes)
      : offset_(offset), bytes_(bytes) {}

  // Returns the address of a row's copy in shared memory. The copy has the same
  // offset from a 16-byte boundary as the row.
  __device__ __forceinline__ std::byte* CopyOf(const std::byte* row,
                                               int run) const {
    __shared__ uint4
        runs[kSharedBlock / kWarp][kRuns][kBytes / kVectorBytes + 1];
    return reinterpret_cast<std::byte*>(runs[threadIdx.x / kWarp][run]) +
           Skew(row) + offset_;
  }

  __device__ __forceinline__ void StartFetching(const std::byte* row,
                                                int run) const {
    Move(row, CopyOf(row, run), Skew(row),
         [](const std::byte* from, std::byte* to) {
           __pipeline_memcpy_async(to, from, kVectorBytes);
         });
  }

  static __device__ __forceinline__ void AwaitFetches() {
    __pipeline_commit();
    __pipeline_wait_prior(0);
    SyncWarp();
  }

  // Copies run 0 from shared memory to the rows' place in global memory.
  __device__ __forceinline__ void WriteBack(std::byte* row) const {
    SyncWarp();
    Move(CopyOf(row, 0), row, Skew(row),
         [](const std::byte* from, std::byte* to) {
           StorePack(LoadPack<T, kPerVector<T>>(from), to);
         });
  }

 private:
  __device__ uint32_t Skew(const std::byte* row) const {
    return (reinterpret_cast<uintptr_t>(row) - offset_) % kVectorBytes;
  }

  template <class Mover>
  __device__ __forceinline__ void Move(const std::byte* from, std::byte* to,
                                       uint32_t skew, Mover move_vector) const {
    from -= offset_;
    to -= offset_;
    const uint32_t lane = threadIdx.x % kWarp;
    const uint32_t head = min(-skew % kVectorBytes, bytes_);
    const uint32_t tail = bytes_ - (bytes_ - head) % kVectorBytes;
#pragma unroll
    for (int i = 0; i < kBytes; i += kWarp * kVectorBytes) {
      const uint32_t at = head + lane * kVectorBytes + i;
      if (at < tail) move_vector(from + at, to + at);
    }
    uint32_t edge = lane * sizeof(T);
    if (edge >= head) edge += tail - head;
    if (edge < bytes_) StorePack(LoadPack<T, 1>(from + edge), to + edge);
  }

  uint32_t offset_;
  uint32_t bytes_;
};

}  // namespace gemops::cuda

#endif  // GEMOPS_ENGINES_ROW_CUDA_STAGE_CUH_
