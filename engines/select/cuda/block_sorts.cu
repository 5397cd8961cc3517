// Sorts rows that fit in a block, with CUB's radix sort.

#include <cstdint>
#include <cub/block/block_exchange.cuh>
#include <cub/block/block_radix_sort.cuh>

#include "gemops/engines/select/cuda/chunk.cuh"

namespace gemops::select {
namespace {

constexpr int kItems = 16;

template <class Bits, int kBlock>
__global__ void __launch_bounds__(kBlock)
    SortInBlocks(const __grid_constant__ ChunkArguments args) {
  using Exchange = cub::BlockExchange<Bits, kBlock, kItems>;
  using Sorter = cub::BlockRadixSort<Bits, kBlock, kItems, uint16_t>;
  __shared__ union {
    typename Exchange::TempStorage exchange;
    typename Sorter::TempStorage sorter;
  } room;
  const Chunk<Bits> chunk(args, blockIdx.x);
  cuda::AwaitPriorKernel();
  Bits keys[kItems];
  chunk.LoadKeys(threadIdx.x, kBlock, keys);
  // The radix sort is stable only if each thread holds consecutive keys.
  Exchange(room.exchange).StripedToBlocked(keys);
  uint16_t positions[kItems];
#pragma unroll
  for (int n = 0; n < kItems; ++n) positions[n] = threadIdx.x * kItems + n;
  __syncthreads();
  Sorter(room.sorter).SortBlockedToStriped(keys, positions);
#pragma unroll
  for (int n = 0; n < kItems; ++n) {
    chunk.Store(n * kBlock + threadIdx.x, positions[n]);
  }
}

template <class Bits, int kBlock = 2 * kLongestInWarp / kItems>
ChunkKernel KernelFor(int64_t length) {
  if constexpr (kBlock * kItems < kLongestInBlock) {
    if (length > kBlock * kItems) return KernelFor<Bits, 2 * kBlock>(length);
  }
  return {reinterpret_cast<const void*>(SortInBlocks<Bits, kBlock>), kBlock,
          kBlock, kBlock * kItems};
}

}  // namespace

ChunkKernel BlockSortKernel(DType dtype, int64_t length) {
  return VisitBits(dtype,
                   [&]<class Bits>(Bits) { return KernelFor<Bits>(length); });
}

}  // namespace gemops::select
