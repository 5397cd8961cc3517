// Short rows, by CUB's merge sort in part of a warp.

#include <cstdint>
#include <cub/warp/warp_merge_sort.cuh>

#include "gemops/engines/scan/cuda/chunk.cuh"

namespace gemops::scan {
namespace {

using cuda::kWarp;

constexpr int kBlock = 128;
constexpr int kItems = kLongestInWarp / kWarp;

template <class Bits, int kCrew>
__global__ void __launch_bounds__(kBlock)
    SortInWarps(const __grid_constant__ ChunkArguments args) {
  using Word = typename Chunk<Bits>::Word;
  using Sorter = cub::WarpMergeSort<Word, kItems, kCrew>;
  constexpr int kRows = kBlock / kCrew;
  constexpr int kCapacity = kCrew * kItems;
  __shared__ typename Sorter::TempStorage rooms[kRows];
  __shared__ uint16_t positions[kBlock * kItems];
  const uint32_t row = threadIdx.x / kCrew;
  const Chunk<Bits> chunk(args, blockIdx.x * kRows + row);
  cuda::AwaitPriorKernel();
  Word words[kItems];
  chunk.LoadWords(threadIdx.x % kCrew, kCrew, words);
  Sorter(rooms[row]).Sort(words, [](Word a, Word b) { return a < b; });

  // So that neighbouring threads store neighbouring results.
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

template <class Bits, int kCrew = 1>
ChunkKernel KernelFor(int64_t length) {
  if constexpr (kCrew < kWarp) {
    if (length > kCrew * kItems) return KernelFor<Bits, 2 * kCrew>(length);
  }
  return {reinterpret_cast<const void*>(SortInWarps<Bits, kCrew>), kBlock,
          kCrew, kCrew * kItems};
}

}  // namespace

ChunkKernel WarpSortKernel(DType dtype, int64_t length) {
  return VisitBits(dtype,
                   [&]<class Bits>(Bits) { return KernelFor<Bits>(length); });
}

}  // namespace gemops::scan
