// bincount: the greatest element, and then the bins.

#include <cstdint>
#include <type_traits>

#include "gemops/engines/count/cuda/kernels.h"
#include "gemops/ops/cuda/packs.cuh"

namespace gemops::count {
namespace {

using cuda::kThreads;

// CUDA's atomics have no overload for uint64_t, which is a long.
using Count = unsigned long long;  // NOLINT(google-runtime-int)

template <class T, class Visitor>
__device__ __forceinline__ void ForEachOf(const Ints& ints, Visitor visit) {
  constexpr int kInFlight = 8;
  const auto* const data = reinterpret_cast<const T*>(ints.data);
  for (int64_t first = int64_t{blockIdx.x} * kInFlight * kThreads + threadIdx.x;
       first < ints.size; first += int64_t{gridDim.x} * kInFlight * kThreads) {
    T values[kInFlight];
#pragma unroll
    for (int n = 0; n < kInFlight; ++n) {
      values[n] = data[min(first + n * kThreads, ints.size - 1)];
    }
#pragma unroll
    for (int n = 0; n < kInFlight; ++n) {
      const int64_t i = first + n * kThreads;
      if (i < ints.size) visit(i, int64_t{values[n]});
    }
  }
}

// Calls `visit(position, value)` for this thread's share of the ints.
template <class Visitor>
__device__ __forceinline__ void ForEach(const Ints& ints, Visitor visit) {
  switch (ints.dtype) {
    case DType::kUInt8:
      return ForEachOf<uint8_t>(ints, visit);
    case DType::kInt8:
      return ForEachOf<int8_t>(ints, visit);
    case DType::kInt16:
      return ForEachOf<int16_t>(ints, visit);
    case DType::kInt32:
      return ForEachOf<int32_t>(ints, visit);
    default:
      return ForEachOf<int64_t>(ints, visit);
  }
}

__global__ void __launch_bounds__(kThreads)
    FindGreatest(const __grid_constant__ Greatest work) {
  __shared__ Count of_block;
  if (threadIdx.x == 0) of_block = 0;
  __syncthreads();
  cuda::AwaitPriorKernel();
  Count most = 0;
  ForEach(work.input, [&](int64_t, int64_t value) {
    most = max(most, static_cast<Count>(value));
  });
  most = cuda::WarpReduce(most, [](Count a, Count b) { return max(a, b); });
  if (cuda::Lane() == 0) atomicMax(&of_block, most);
  __syncthreads();
  if (threadIdx.x == 0) {
    atomicMax(reinterpret_cast<Count*>(work.greatest), of_block);
  }
}

template <class Bin, bool kInShared>
__global__ void __launch_bounds__(kThreads)
    FillBins(const __grid_constant__ Histogram work) {
  constexpr bool kCounts = std::is_same_v<Bin, Count>;
  using Own = std::conditional_t<kCounts && kInShared, uint32_t, Bin>;
  extern __shared__ uint64_t shared[];
  Bin* const bins = reinterpret_cast<Bin*>(work.bins);
  Own* const own =
      kInShared ? reinterpret_cast<Own*>(shared) : reinterpret_cast<Own*>(bins);
  if constexpr (kInShared) {
    for (int bin = threadIdx.x; bin < work.bin_count; bin += kThreads) {
      own[bin] = 0;
    }
    __syncthreads();
  }
  cuda::AwaitPriorKernel();
  ForEach(work.input, [&](int64_t i, int64_t bin) {
    atomicAdd(own + bin,
              kCounts ? Own{1} : reinterpret_cast<const Own*>(work.weights)[i]);
  });
  if constexpr (kInShared) {
    __syncthreads();
    for (int bin = threadIdx.x; bin < work.bin_count; bin += kThreads) {
      if (own[bin] != 0) atomicAdd(bins + bin, Bin{own[bin]});
    }
  }
}

template <class Bin>
const void* FillKernel(bool in_shared) {
  return reinterpret_cast<const void*>(in_shared ? FillBins<Bin, true>
                                                 : FillBins<Bin, false>);
}

}  // namespace

const void* GreatestKernel() {
  return reinterpret_cast<const void*>(FindGreatest);
}

const void* HistogramKernel(DType dtype, bool in_shared) {
  if (dtype == DType::kInt64) return FillKernel<Count>(in_shared);
  return dtype == DType::kFloat32 ? FillKernel<float>(in_shared)
                                  : FillKernel<double>(in_shared);
}

}  // namespace gemops::count
