// Top-k without a sort, for a small k.

#include <bit>
#include <cstdint>

#include "gemops/engines/scan/cuda/chunk.cuh"

namespace gemops::scan {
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
  const uint32_t crew = args.crew;
  const int crew_bits = __ffs(args.crew) - 1;
  const uint32_t lane = threadIdx.x & (crew - 1);
  const Chunk<Bits> chunk(
      args, blockIdx.x * (kThreads >> crew_bits) + (threadIdx.x >> crew_bits));
  cuda::AwaitPriorKernel();
  Word words[kItems];
  chunk.LoadWords(lane, crew, words);

  // Less this, the words that are taken wrap around to the far end.
  Word floor = 0;
  const auto k = static_cast<uint32_t>(args.selection.k);
  for (uint32_t first = 0; first < k; first += crew) {
    uint32_t own = 0;
    for (uint32_t turn = 0; turn < min(crew, k - first); ++turn) {
      Word least = words[0] - floor;
#pragma unroll
      for (int n = 1; n < kItems; ++n) least = Lesser(least, words[n] - floor);
      floor += cuda::WarpMin(least, crew);
      if (turn == lane) own = Chunk<Bits>::PositionOf(floor);
      ++floor;
    }
    chunk.Store(first + lane, own);
  }
}

template <class Bits>
constexpr int kSiftedItems = sizeof(Bits) == 8 ? 8 : 16;

// The k-th least of some groups' minima has at least k words up to it, and with
// 2k groups, seldom many more.
template <class Bits>
__global__ void __launch_bounds__(kThreads)
    SiftLeast(const __grid_constant__ ChunkArguments args) {
  using Word = typename Chunk<Bits>::Word;
  constexpr int kItems = kSiftedItems<Bits>;
  __shared__ Word minima[kThreads];
  __shared__ Word passed[kThreads * kItems];
  __shared__ Word threshold;
  __shared__ uint32_t count;
  const Chunk<Bits> chunk(args, blockIdx.x);
  cuda::AwaitPriorKernel();
  Word words[kItems];
  chunk.LoadWords(threadIdx.x, kThreads, words);

  const auto k = static_cast<uint32_t>(args.selection.k);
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
  const auto crew = static_cast<int>(
      std::bit_ceil(static_cast<uint32_t>(cuda::CeilDiv(length, items))));
  return VisitBits(dtype, [&]<class Bits>(Bits) {
    return ChunkKernel{
        reinterpret_cast<const void*>(items == kFew ? PickLeast<Bits, kFew>
                                                    : PickLeast<Bits, kMany>),
        kThreads, crew, crew * items};
  });
}

ChunkKernel SiftKernel(DType dtype) {
  return VisitBits(dtype, []<class Bits>(Bits) {
    return ChunkKernel{reinterpret_cast<const void*>(SiftLeast<Bits>), kThreads,
                       kThreads, kThreads * kSiftedItems<Bits>};
  });
}

}  // namespace gemops::scan
