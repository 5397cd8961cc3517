// What the row and column scan kernels share: loading elements, storing
// results, and choosing the kernel for a dtype and a scanner.

#ifndef GEMOPS_ENGINES_SCAN_CUDA_STATES_CUH_
#define GEMOPS_ENGINES_SCAN_CUDA_STATES_CUH_

#include <cstdint>
#include <type_traits>

#include "gemops/device/dtype_set.h"
#include "gemops/engines/scan/cuda/kernels.h"
#include "gemops/ops/cuda/packs.cuh"

namespace gemops::scan {

// The index of a pack's first element, and how many of its elements are in
// range. `count` may be 0 or negative.
struct Part {
  int64_t first;
  int count;
  bool is_whole;  // Whether the pack is complete and aligned.
};

template <class T, int kWidth>
__device__ __forceinline__ cuda::Pack<T, kWidth> LoadPart(const std::byte* data,
                                                          Part part) {
  const std::byte* from = data + part.first * sizeof(T);
  if (part.is_whole) return cuda::LoadPack<T, kWidth>(from);
  return cuda::PackBits<T, kWidth>([&](int e) {
    return e < part.count
               ? cuda::BitsAt<T>(cuda::LoadPack<T, 1>(from + e * sizeof(T)), 0)
               : lanes::BitsOf<T>{0};
  });
}

template <class T, int kWidth, class L>
__device__ __forceinline__ void StorePart(const L (&values)[kWidth], void* data,
                                          Part part) {
  constexpr int kAtOnce = std::min(kWidth, int{cuda::kPerVector<T>});
  std::byte* to = static_cast<std::byte*>(data) + part.first * sizeof(T);
  if (part.is_whole) {
#pragma unroll
    for (int e = 0; e < kWidth; e += kAtOnce) {
      cuda::StorePack(cuda::Encode<T, kAtOnce>(values + e), to + e * sizeof(T));
    }
    return;
  }
#pragma unroll
  for (int e = 0; e < kWidth; ++e) {
    if (e < part.count) cuda::StoreAs<T>(values[e], to + e * sizeof(T));
  }
}

// Stores the value, and any index, of `state_at(e)` for each element e of a
// pack.
template <class T, int kWidth, class S, class StateAt>
__device__ __forceinline__ void StoreResults(const Scan& scan, const S& scanner,
                                             Part part, StateAt state_at) {
  cuda::Register<T> values[kWidth];
  [[maybe_unused]] int64_t indices[kWidth];
#pragma unroll
  for (int e = 0; e < kWidth; ++e) {
    const typename S::State state = state_at(e);
    values[e] = scanner.Value(state);
    if constexpr (FindsIndex<S>) indices[e] = state.index;
  }
  StorePart<T>(values, scan.values, part);
  if constexpr (FindsIndex<S>) StorePart<int64_t>(indices, scan.indices, part);
}

// Returns `Shape<T, S>::Describe()`.
template <template <class, class> class Shape>
ScanKernel KernelOf(DType dtype, Scanner scanner) {
  constexpr DTypeSet kScanned = {
      kFloatDTypes.bits | DTypeSet::Of({DType::kInt32, DType::kInt64}).bits};
  ScanKernel kernel = {};
  ForEachDTypeIn<kScanned>([&]<class T>(T, int) {
    using L = cuda::Register<T>;
    if (DTypeOf<T>() != dtype) return;
    kernel = scanner == Scanner::kSum ? Shape<T, Sum<L>>::Describe()
                                      : Shape<T, Extreme<L>>::Describe();
    if constexpr (lanes::kIsFloating<T>) {
      if (scanner == Scanner::kProduct) {
        kernel = Shape<T, ScaledProduct<L>>::Describe();
      } else if (scanner == Scanner::kLogSumExp) {
        kernel = Shape<T, LogSumExp<L>>::Describe();
      }
    } else if (scanner == Scanner::kProduct) {
      kernel = Shape<T, Product<L>>::Describe();
    }
  });
  return kernel;
}

}  // namespace gemops::scan

#endif  // GEMOPS_ENGINES_SCAN_CUDA_STATES_CUH_
