// Sorts short rows with CUB's merge sort, each in part of a warp.

#include <cstdint>
#include <cub/warp/warp_merge_sort.cuh>

#include "gemops/engines/select/cuda/chunk.cuh"

namespace gemops::select {
namespace {

using cuda::kWarp;

constexpr int kBlock = 128;
constexpr int kItems = kLongestInWarp / kWarp;

template <class Bits, int kGroupSize>
__global__ void __launch_bounds__(kBlock)
    SortInWarps(const __grid_constant__ ChunkArguments args) {
  using Word = typename Chunk<Bits>::Word;
  using Sorter = cub::WarpMergeSort<Word, kItems, kGroupSize>;
  constexpr int kRows = kBlock / kGroupSize;
  constexpr int kCapacity = kGroupSize * kItems;
  __shared__ typename Sorter::TempStorage rooms[kRows];
  __shared__ uint16_t positions[kBlock * kItems];
  const uint32_t row = threadIdx.x / kGroupSize;
  const Chunk<Bits> chunk(args, blockIdx.x * kRows + row);
  cuda::AwaitPriorKernel();
  Word words[kItems];
  chunk.LoadWords(threadIdx.x % kGroupSize, kGroupSize, words);
  Sorter(rooms[row]).Sort(words, [](Word a, Word b) { return a < b; });

  // Exchanges the positions through shared memory, so that the stores are
  // coalesced.
#pragma unroll
  for (int n = 0; n < kItems; ++n) {
    positions[threadIdx.x * kItems + n] = Chunk<Bits>::PositionOf(words[n]);
  }
  cuda::SyncWarp();
#pragma unroll
  for (int n = 0; n < kItems; ++n) {
    const uint32_t i =
        (threadIdx.x / kWarp * kItems + n) * kWarp + threadIdx.x % kWarp;
    Chunk<Bits>(args, blockIdx.x * kRows + i / kCapacity)
        .Store(i % kCapacity, positions[i]);
  }
}

template <class Bits, int kGroupSize = 1>
ChunkKernel KernelFor(int64_t length) {
  if constexpr (kGroupSize < kWarp) {
    if (length > kGroupSize * kItems) {
      return KernelFor<Bits, 2 * kGroupSize>(length);
    }
  }
  return {reinterpret_cast<const void*>(SortInWarps<Bits, kGroupSize>), kBlock,
          kGroupSize, kGroupSize * kItems};
}

}  // namespace

ChunkKernel WarpSortKernel(DType dtype, int64_t length) {
  return VisitBits(dtype,
                   [&]<class Bits>(Bits) { return KernelFor<Bits>(length); });
}

}  // namespace gemops::select
