// Sorts rows that are too long for a block. These kernels run before and after
// a radix sort of all rows at once, or merge a few sorted chunks.

#include <cstdint>

#include "gemops/device/cuda/block.h"
#include "gemops/engines/select/cuda/kernels.h"

namespace gemops::select {
namespace {

using cuda::kThreads;

// Calls `load` for all of a thread's items before any `store`, so that the
// loads overlap.
template <class Load, class Store>
__device__ __forceinline__ void ForEachItem(int64_t count, Load load,
                                            Store store) {
  const uint32_t first = blockIdx.x * kPairItems * kThreads + threadIdx.x;
  const auto last = static_cast<uint32_t>(count - 1);
  cuda::AwaitPriorKernel();
  decltype(load(0)) loaded[kPairItems];
#pragma unroll
  for (int n = 0; n < kPairItems; ++n) {
    loaded[n] = load(min(first + n * kThreads, last));
  }
#pragma unroll
  for (int n = 0; n < kPairItems; ++n) {
    if (first + n * kThreads <= last) store(first + n * kThreads, loaded[n]);
  }
}

template <class Bits>
__global__ void __launch_bounds__(kThreads)
    WritePairs(const __grid_constant__ PairArguments args) {
  const TopKWork& all = args.work;
  const auto key_at = [&](uint32_t i) -> uint64_t {
    if (args.has_only_rows) {
      return args.length.Divide(args.numbers[i]);
    }
    const Bits key =
        all.ranking.KeyOf(reinterpret_cast<const Bits*>(all.in)[i]);
    if constexpr (sizeof(Bits) < sizeof(uint64_t)) {
      return uint64_t{args.length.Divide(i)} << 8 * sizeof(Bits) | key;
    } else {
      return key;
    }
  };
  ForEachItem(all.rows * all.length, key_at, [&](uint32_t i, uint64_t key) {
    if (args.has_wide_keys) {
      reinterpret_cast<uint64_t*>(args.keys)[i] = key;
    } else {
      reinterpret_cast<uint32_t*>(args.keys)[i] = static_cast<uint32_t>(key);
    }
    if (!args.has_only_rows) args.numbers[i] = i;
  });
}

template <class Bits>
__global__ void __launch_bounds__(kThreads)
    ReadPairs(const __grid_constant__ PairArguments args) {
  struct Pair {
    Bits key;
    uint32_t number;
  };
  const TopKWork& all = args.work;
  const auto pair_at = [&](uint32_t i) -> Pair {
    i += args.k.Divide(i) * (args.length.divisor - args.k.divisor);
    // The element's key is the low bits of the sort key, which come first in
    // memory.
    const size_t offset = size_t{i} * (args.has_wide_keys ? 8 : 4);
    return {*reinterpret_cast<const Bits*>(args.keys + offset),
            args.numbers[i]};
  };
  ForEachItem(all.rows * all.k, pair_at, [&](uint32_t i, Pair pair) {
    all.indices[i] = args.origins != nullptr
                         ? args.origins[pair.number]
                         : pair.number - args.k.Divide(i) * args.length.divisor;
    if (all.values == nullptr) return;
    Bits bits = 0;
    if (args.has_only_rows || !all.ranking.Decode(pair.key, bits)) {
      bits = reinterpret_cast<const Bits*>(all.in)[pair.number];
    }
    reinterpret_cast<Bits*>(all.values)[i] = bits;
  });
}

// Merges sorted chunks. An element's rank is the sum, over all chunks, of the
// number of elements that sort before it, each found by binary search.
template <class Bits>
__global__ void __launch_bounds__(kThreads)
    MergeChunks(const __grid_constant__ MergeArguments args) {
  constexpr uint32_t kChunk = kLongestInBlock;
  constexpr int kAtOnce = 4;
  const TopKWork& all = args.work;
  const uint32_t length = args.length.divisor;
  const uint32_t number = blockIdx.x * kThreads + threadIdx.x;
  const uint32_t row = args.length.Divide(number);
  const uint32_t own = number - row * length;
  const Bits* elements = reinterpret_cast<const Bits*>(all.in) + row * length;
  cuda::AwaitPriorKernel();
  if (row >= all.rows) return;
  const Bits key = all.ranking.KeyOf(elements[own]);

  uint32_t rank = 0;
  for (uint32_t start = 0; start < length; start += kAtOnce * kChunk) {
    uint32_t ahead[kAtOnce] = {};
#pragma unroll 1
    for (uint32_t step = kChunk; step > 0; step /= 2) {
#pragma unroll
      for (int n = 0; n < kAtOnce; ++n) {
        const uint32_t at = start + n * kChunk + ahead[n] + step - 1;
        const Bits other = all.ranking.KeyOf(elements[min(at, length - 1)]);
        const bool is_ahead = other < key || (other == key && at < own);
        if (is_ahead && at < length && ahead[n] < kChunk) ahead[n] += step;
      }
    }
    for (const uint32_t each : ahead) rank += each;
  }
  if (rank >= all.k) return;
  const int64_t out = row * all.k + rank;
  all.indices[out] = args.origins[number];
  if (all.values != nullptr) {
    reinterpret_cast<Bits*>(all.values)[out] = elements[own];
  }
}

}  // namespace

const void* MergeKernel(DType dtype) {
  return VisitBits(dtype, []<class Bits>(Bits) {
    return reinterpret_cast<const void*>(MergeChunks<Bits>);
  });
}

const void* WritePairsKernel(DType dtype) {
  return VisitBits(dtype, []<class Bits>(Bits) {
    return reinterpret_cast<const void*>(WritePairs<Bits>);
  });
}

const void* ReadPairsKernel(DType dtype) {
  return VisitBits(dtype, []<class Bits>(Bits) {
    return reinterpret_cast<const void*>(ReadPairs<Bits>);
  });
}

}  // namespace gemops::select
