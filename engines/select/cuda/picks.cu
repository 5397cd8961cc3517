// Top-k without a sort, for a small k.

#include <bit>
#include <cstdint>

#include "gemops/engines/select/cuda/chunk.cuh"

namespace gemops::select {
namespace {

using cuda::kThreads;
using cuda::kWarp;

template <class Word>
__device__ __forceinline__ Word Lesser(Word a, Word b) {
  return b < a ? b : a;
}

template <class Bits, int kItems>
__global__ void __launch_bounds__(kThreads)
    PickLeast(const __grid_constant__ ChunkArguments args) {
  using Word = typename Chunk<Bits>::Word;
  const uint32_t group_size = args.group_size;
  const int group_shift = __ffs(args.group_size) - 1;
  const uint32_t lane = threadIdx.x & (group_size - 1);
  const Chunk<Bits> chunk(args, blockIdx.x * (kThreads >> group_shift) +
                                    (threadIdx.x >> group_shift));
  cuda::AwaitPriorKernel();
  Word words[kItems];
  chunk.LoadWords(lane, group_size, words);

  // One more than the last word taken. Subtracting it makes the words already
  // taken wrap around to the greatest values.
  Word floor = 0;
  const auto k = static_cast<uint32_t>(args.work.k);
  for (uint32_t first = 0; first < k; first += group_size) {
    uint32_t own = 0;
    for (uint32_t turn = 0; turn < min(group_size, k - first); ++turn) {
      Word least = words[0] - floor;
#pragma unroll
      for (int n = 1; n < kItems; ++n) least = Lesser(least, words[n] - floor);
      floor += cuda::WarpMin(least, group_size);
      if (turn == lane) own = Chunk<Bits>::PositionOf(floor);
      ++floor;
    }
    chunk.Store(first + lane, own);
  }
}

template <class Bits>
constexpr int kFilteredItems = sizeof(Bits) == 8 ? 8 : 16;

// The threshold is the k-th least of the minima of some groups of words. At
// least k words are no greater than it, and with 2k groups there are seldom
// many more.
template <class Bits>
__global__ void __launch_bounds__(kThreads)
    FilterLeast(const __grid_constant__ ChunkArguments args) {
  using Word = typename Chunk<Bits>::Word;
  constexpr int kItems = kFilteredItems<Bits>;
  __shared__ Word minima[kThreads];
  __shared__ Word passed[kThreads * kItems];
  __shared__ Word threshold;
  __shared__ uint32_t count;
  const Chunk<Bits> chunk(args, blockIdx.x);
  cuda::AwaitPriorKernel();
  Word words[kItems];
  chunk.LoadWords(threadIdx.x, kThreads, words);

  const auto k = static_cast<uint32_t>(args.work.k);
  const int group_bits = min(max(__clz(2 * k - 1) - 24, 0), 3);
  const uint32_t group = 1U << group_bits;
  Word least = words[0];
#pragma unroll
  for (int n = 1; n < kItems; ++n) least = Lesser(least, words[n]);
  least = cuda::WarpMin(least, group);
  minima[threadIdx.x >> group_bits] = least;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();

  uint32_t rank = 0;
#pragma unroll 4
  for (uint32_t i = threadIdx.x & (group - 1); i < kThreads >> group_bits;
       i += group) {
    rank += minima[i] < least;
  }
  rank = cuda::WarpReduce<cuda::Butterfly::kDoublingLoop>(
      rank, [](uint32_t a, uint32_t b) { return a + b; }, group);
  if (rank == k - 1) threshold = least;
  __syncthreads();

  const Word limit = threshold;
#pragma unroll
  for (const Word word : words) {
    if (word <= limit && chunk.Has(word)) passed[atomicAdd(&count, 1)] = word;
  }
  __syncthreads();

  const uint32_t end = count;
  for (uint32_t own = threadIdx.x; own < end; own += kThreads) {
    const Word word = passed[own];
    rank = 0;
#pragma unroll 8
    for (uint32_t i = 0; i < end; ++i) rank += passed[i] < word;
    chunk.Store(rank, Chunk<Bits>::PositionOf(word));
  }
}

}  // namespace

ChunkKernel PickKernel(DType dtype, int64_t length) {
  constexpr int kFew = 8;
  constexpr int kMany = kLongestPicked / kWarp;
  const int items = length <= kFew * kWarp ? kFew : kMany;
  const auto group_size = static_cast<int>(
      std::bit_ceil(static_cast<uint32_t>(cuda::CeilDiv(length, items))));
  return VisitBits(dtype, [&]<class Bits>(Bits) {
    return ChunkKernel{
        reinterpret_cast<const void*>(items == kFew ? PickLeast<Bits, kFew>
                                                    : PickLeast<Bits, kMany>),
        kThreads, group_size, group_size * items};
  });
}

ChunkKernel FilterKernel(DType dtype) {
  return VisitBits(dtype, []<class Bits>(Bits) {
    return ChunkKernel{reinterpret_cast<const void*>(FilterLeast<Bits>),
                       kThreads, kThreads, kThreads * kFilteredItems<Bits>};
  });
}

}  // namespace gemops::select
