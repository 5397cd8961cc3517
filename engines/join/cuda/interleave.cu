// Joins matrices whose rows are a few bytes each. A block reads a stretch of
// each matrix in whole words, and interleaves their bytes in shared memory.

#include <cstddef>
#include <cstdint>

#include "gemops/engines/join/cuda/interleave.h"
#include "gemops/ops/cuda/packs.cuh"

namespace gemops::cuda {
namespace {

constexpr int kWordBytes = sizeof(uint32_t);
constexpr int kWordsInFlight = 8;

// Scatters the word from byte offset `at` of a piece into the output tile. The
// piece's rows have `own_width` bytes, the tile's have `width`, and `to` is the
// piece's first byte in the tile.
template <class Unit>
__device__ __forceinline__ void Deal(uint32_t word, uint32_t at,
                                     const Divider& own_width, uint32_t width,
                                     std::byte* to) {
#pragma unroll
  for (int e = 0; e < kWordBytes / sizeof(Unit); ++e, at += sizeof(Unit)) {
    const uint32_t gaps = own_width.Divide(at) * (width - own_width.divisor);
    StorePack(BitsAt<Unit>(word, e), to + at + gaps);
  }
}

template <class Unit>
__global__ void __launch_bounds__(kThreads)
    InterleaveRows(const __grid_constant__ InterleaveArguments args) {
  __shared__ uint4 tile[kWovenTileBytes / kVectorBytes];
  const int64_t top = int64_t{blockIdx.x} * args.rows_per_block;
  const auto rows =
      static_cast<uint32_t>(min(args.rows - top, int64_t{args.rows_per_block}));
  AwaitPriorKernel();

  auto* to = reinterpret_cast<std::byte*>(tile);
  for (int i = 0; i < args.count; ++i) {
    const Divider width = args.pieces[i].width;
    const std::byte* from = args.pieces[i].data + top * width.divisor;
    const uint32_t bytes = rows * width.divisor;
    constexpr uint32_t kStep = kThreads * kWordBytes;
    for (uint32_t first = threadIdx.x * kWordBytes; first < bytes;
         first += kWordsInFlight * kStep) {
      uint32_t words[kWordsInFlight];
#pragma unroll
      for (int n = 0; n < kWordsInFlight; ++n) {
        const uint32_t at = first + n * kStep;
        if (at < bytes) words[n] = LoadPack<uint32_t, 1>(from + at);
      }
#pragma unroll
      for (int n = 0; n < kWordsInFlight; ++n) {
        const uint32_t at = first + n * kStep;
        if (at < bytes) Deal<Unit>(words[n], at, width, args.width, to);
      }
    }
    to += width.divisor;
  }
  __syncthreads();

  auto* const out = reinterpret_cast<uint4*>(args.out + top * args.width);
  for (uint32_t i = threadIdx.x; i < rows * args.width / kVectorBytes;
       i += kThreads) {
    out[i] = tile[i];
  }
}

}  // namespace

const void* InterleaveKernel(int unit) {
  return reinterpret_cast<const void*>(unit == 1   ? InterleaveRows<uint8_t>
                                       : unit == 2 ? InterleaveRows<int16_t>
                                                   : InterleaveRows<int32_t>);
}

}  // namespace gemops::cuda
