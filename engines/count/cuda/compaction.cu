// Selection by a mask, and its inverse, the expansion of runs.

#include <cstdint>

#include "gemops/device/cuda/bad_index.cuh"
#include "gemops/engines/count/cuda/kernels.h"
#include "gemops/ops/cuda/packs.cuh"

namespace gemops::count {
namespace {

using cuda::kThreads;
using cuda::kVectorBytes;
using cuda::kWarp;

static_assert(kTile == kThreads * kVectorBytes);

// A bit for each of the 16 flags from `first` on. Those past the end are 0.
__device__ __forceinline__ uint32_t LoadFlags(const Mask& mask, int64_t first) {
  uint32_t bits = 0;
  if (first + kVectorBytes > mask.size) {
#pragma unroll 1
    for (int e = 0; first + e < mask.size; ++e) {
      bits |= uint32_t{mask.flags[first + e] != 0} << e;
    }
    return bits;
  }
  const auto* const from =
      reinterpret_cast<const std::byte*>(mask.flags + first);
  const uint4 pack = reinterpret_cast<uintptr_t>(mask.flags) % kVectorBytes == 0
                         ? cuda::LoadPack<uint8_t, kVectorBytes>(from)
                         : cuda::LoadMisalignedVector<uint8_t>(from);
#pragma unroll
  for (int w = 0; w < 4; ++w) {
    // Each byte keeps its own bit, and the product adds them in the top byte.
    const uint32_t own =
        __vcmpne4(cuda::BitsAt<uint32_t>(pack, w), 0) & 0x08040201;
    bits |= own * 0x01010101 >> 24 << 4 * w;
  }
  return bits;
}

__global__ void __launch_bounds__(kThreads)
    CountTiles(const __grid_constant__ TileCounts work) {
  const int64_t tile = int64_t{blockIdx.x} * (kThreads / kWarp) + cuda::Warp();
  cuda::AwaitPriorKernel();
  if (tile >= work.mask.tiles()) return;
  int count = 0;
#pragma unroll
  for (int i = 0; i < kThreads; i += kWarp) {
    count += __popc(
        LoadFlags(work.mask, tile * kTile + (i + cuda::Lane()) * kVectorBytes));
  }
  count = cuda::WarpReduce(count, [](int a, int b) { return a + b; });
  if (cuda::Lane() == 0) work.counts[tile] = count;
}

// Lists the true elements of the block's tile in order, and returns how many
// there are. With that list, both sides of a move are in ascending order across
// a warp.
__device__ __forceinline__ int ListTile(const Mask& mask,
                                        uint16_t (&positions)[kTile]) {
  __shared__ int of_warps[kThreads / kWarp];
  const int own_first = threadIdx.x * kVectorBytes;
  uint32_t bits = LoadFlags(mask, blockIdx.x * kTile + own_first);
  int end = __popc(bits);
  for (int apart = 1; apart < kWarp; apart *= 2) {
    const int before = cuda::Shuffle(end, cuda::Lane() - apart);
    if (cuda::Lane() >= apart) end += before;
  }
  if (cuda::Lane() == kWarp - 1) of_warps[cuda::Warp()] = end;
  __syncthreads();
  int total = 0;
  for (int warp = 0; warp < kThreads / kWarp; ++warp) {
    if (warp == cuda::Warp()) end += total;
    total += of_warps[warp];
  }
  for (int j = end - __popc(bits); bits != 0; bits &= bits - 1) {
    positions[j++] = own_first + __ffs(bits) - 1;
  }
  __syncthreads();
  return total;
}

// T is void for coordinates.
template <class T>
__global__ void __launch_bounds__(kThreads)
    Compact(const __grid_constant__ Checked<Compaction> args) {
  __shared__ uint16_t positions[kTile];
  const Compaction& work = args.work;
  cuda::AwaitPriorKernel();
  const int64_t first = blockIdx.x > 0 ? work.ends[blockIdx.x - 1] : 0;
  const int count = ListTile(work.mask, positions);
  if (first + count > work.capacity) {
    return cuda::ReportBadIndex(args.bad_index,
                                "a mask has too many true elements");
  }
  const int64_t origin = blockIdx.x * kTile;
  if constexpr (std::is_void_v<T>) {
    for (int j = threadIdx.x; j < count; j += kThreads) {
      work.StoreCoordinates(origin + positions[j], first + j);
    }
  } else {
    constexpr int kInFlight = 8;
    const bool packs = work.kind == Compaction::Kind::kPack;
    const T* const from =
        reinterpret_cast<const T*>(work.from) + (packs ? origin : first);
    T* const to = reinterpret_cast<T*>(work.to) + (packs ? first : origin);
    for (int j = threadIdx.x; j < count; j += kInFlight * kThreads) {
      T elements[kInFlight];
#pragma unroll
      for (int i = 0, k = j; i < kInFlight; ++i, k += kThreads) {
        if (k < count) elements[i] = from[packs ? positions[k] : k];
      }
#pragma unroll
      for (int i = 0, k = j; i < kInFlight; ++i, k += kThreads) {
        if (k < count) to[packs ? k : positions[k]] = elements[i];
      }
    }
  }
}

// How many of the `count` ends are at most `position`, for each position.
template <int N>
__device__ __forceinline__ void CountEnds(const int64_t* ends, int64_t count,
                                          const int64_t (&positions)[N],
                                          int64_t (&found)[N]) {
  for (int64_t& each : found) each = 0;
  for (; count > 0; count /= 2) {
    const int64_t half = (count + 1) / 2;
#pragma unroll
    for (int n = 0; n < N; ++n) {
      if (ends[found[n] + half - 1] <= positions[n]) found[n] += half;
    }
  }
}

template <class T>
__global__ void __launch_bounds__(kThreads)
    Expand(const __grid_constant__ Checked<Expansion> args) {
  constexpr int kInFlight = 4;
  const Expansion& work = args.work;
  const int64_t first = blockIdx.x * kTile;
  cuda::AwaitPriorKernel();
  bool is_valid = true;
  for (int64_t i = first + threadIdx.x; i < min(first + kTile, work.count);
       i += kThreads) {
    is_valid &= work.IsValid(i);
  }
  if (!is_valid) {
    cuda::ReportBadIndex(args.bad_index,
                         "a length, an offset or an index is out of range");
  }
  const int64_t end = min(first + kTile, work.size);
  if (first >= end) return;
  // The block's first and last positions bound the search for the others.
  int64_t bounds[2];
  CountEnds(work.ends, work.count, {first, end - 1}, bounds);
  for (int64_t at = first + threadIdx.x; at < end; at += kInFlight * kThreads) {
    int64_t positions[kInFlight];
    int64_t runs[kInFlight];
    for (int n = 0; n < kInFlight; ++n) positions[n] = at + n * kThreads;
    CountEnds(work.ends + bounds[0], bounds[1] - bounds[0], positions, runs);
    for (int n = 0; n < kInFlight && positions[n] < end; ++n) {
      reinterpret_cast<T*>(work.out)[positions[n]] = bounds[0] + runs[n];
    }
  }
}

}  // namespace

const void* TileCountKernel() {
  return reinterpret_cast<const void*>(CountTiles);
}

const void* CompactionKernel(const Compaction& work) {
  auto* kernel = Compact<void>;
  if (work.kind != Compaction::Kind::kCoordinates) {
    kernel =
        work.element_bytes <= 2
            ? (work.element_bytes == 1 ? Compact<uint8_t> : Compact<uint16_t>)
            : (work.element_bytes == 4 ? Compact<uint32_t> : Compact<uint64_t>);
  }
  return reinterpret_cast<const void*>(kernel);
}

const void* ExpansionKernel(DType dtype) {
  return reinterpret_cast<const void*>(
      dtype == DType::kInt32 ? Expand<int32_t> : Expand<int64_t>);
}

}  // namespace gemops::count
