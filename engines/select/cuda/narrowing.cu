// Radix select: keeps the least k elements of a chunk of any size, in their
// original order. A histogram of each digit of the keys finds the k-th key, and
// a last pass copies the elements.

#include <cstdint>
#include <cub/block/block_scan.cuh>

#include "gemops/engines/select/cuda/chunk.cuh"

namespace gemops::select {
namespace {

constexpr int kBlock = 512;
constexpr int kItems = 8;
constexpr int kDigitBits = 11;
constexpr int kBins = (1 << kDigitBits) / kBlock;  // Histogram bins per thread.

using Summer = cub::BlockScan<uint32_t, kBlock, cub::BLOCK_SCAN_WARP_SCANS>;

// A key is kept if `key & mask` is below `prefix`. Of the keys for which it
// equals `prefix`, the first `wanted` are kept.
template <class Bits>
struct Threshold {
  Bits prefix;
  Bits mask;
  uint32_t wanted;
};

template <class Bits>
__device__ Threshold<Bits> FindThreshold(const Chunk<Bits>& chunk,
                                         Summer::TempStorage& room) {
  __shared__ uint32_t histogram[kBins * kBlock];
  __shared__ struct {
    uint32_t digit, below, count;
  } found;
  Threshold<Bits> cut = {0, 0, chunk.kept()};
  for (int high = 8 * sizeof(Bits); high > 0; high -= kDigitBits) {
    const int low = max(high - kDigitBits, 0);
    const uint32_t digits = (1U << (high - low)) - 1;
    for (int i = 0; i < kBins; ++i) histogram[i * kBlock + threadIdx.x] = 0;
    __syncthreads();
    for (uint32_t first = threadIdx.x; first < chunk.count();
         first += kItems * kBlock) {
      Bits keys[kItems];
      chunk.LoadKeys(first, kBlock, keys);
#pragma unroll
      for (int n = 0; n < kItems; ++n) {
        if (first + n * kBlock < chunk.count() &&
            (keys[n] & cut.mask) == cut.prefix) {
          atomicAdd(&histogram[keys[n] >> low & digits], 1);
        }
      }
    }
    __syncthreads();

    uint32_t counts[kBins];
    uint32_t below[kBins];
    for (int i = 0; i < kBins; ++i) {
      counts[i] = histogram[threadIdx.x * kBins + i];
    }
    Summer(room).ExclusiveSum(counts, below);
    for (int i = 0; i < kBins; ++i) {
      if (below[i] < cut.wanted && cut.wanted <= below[i] + counts[i]) {
        found = {threadIdx.x * kBins + i, below[i], counts[i]};
      }
    }
    __syncthreads();
    cut.prefix |= static_cast<Bits>(found.digit) << low;
    cut.mask |= static_cast<Bits>(digits) << low;
    cut.wanted -= found.below;
    if (cut.wanted == found.count) break;
  }
  return cut;
}

template <class Bits>
__global__ void __launch_bounds__(kBlock)
    KeepLeast(const __grid_constant__ ChunkArguments args) {
  // One prefix sum counts both the keys below the threshold, in its low 16
  // bits, and those equal to it, in its high bits.
  constexpr uint32_t kLess = 1;
  constexpr uint32_t kEqual = 1 << 16;
  __shared__ Summer::TempStorage room;
  const Chunk<Bits> chunk(args, blockIdx.x);
  cuda::AwaitPriorKernel();
  const Threshold<Bits> cut = FindThreshold(chunk, room);

  uint32_t less = 0;
  uint32_t equal = 0;
  for (uint32_t start = 0; start < chunk.count(); start += kItems * kBlock) {
    const uint32_t first = start + threadIdx.x * kItems;
    Bits keys[kItems];
    chunk.LoadKeys(first, 1, keys);
    uint32_t kinds[kItems];
#pragma unroll
    for (int n = 0; n < kItems; ++n) {
      const Bits known = keys[n] & cut.mask;
      const bool passes = first + n < chunk.count() && known <= cut.prefix;
      kinds[n] = passes ? (known < cut.prefix ? kLess : kEqual) : 0;
    }
    uint32_t before[kItems];
    uint32_t total = 0;
    __syncthreads();
    Summer(room).ExclusiveSum(kinds, before, total);
#pragma unroll
    for (int n = 0; n < kItems; ++n) {
      const uint32_t ties = equal + before[n] / kEqual;
      if (kinds[n] == kLess || (kinds[n] == kEqual && ties < cut.wanted)) {
        chunk.Store(less + before[n] % kEqual + min(ties, cut.wanted),
                    first + n);
      }
    }
    less += total % kEqual;
    equal += total / kEqual;
  }
}

}  // namespace

ChunkKernel NarrowKernel(DType dtype, int capacity) {
  return VisitBits(dtype, [&]<class Bits>(Bits) {
    return ChunkKernel{reinterpret_cast<const void*>(KeepLeast<Bits>), kBlock,
                       kBlock, capacity};
  });
}

}  // namespace gemops::select
