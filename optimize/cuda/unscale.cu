#include <cstdint>
#include <type_traits>

#include "gemops/ops/cuda/packs.cuh"
#include "gemops/optimize/cuda/kernels.h"

namespace gemops::cuda {
namespace {

// Unscales kPacks packs, a block apart from element `first` on, of those that
// start before `end`. Returns whether all were finite.
template <class T, int kWidth, int kPacks>
__device__ __forceinline__ bool UnscalePacks(std::byte* data, int64_t first,
                                             int64_t end, float factor) {
  using L = Register<T>;
  const auto start = [&](int p) { return first + p * kThreads * kWidth; };
  Pack<T, kWidth> packs[kPacks] = {};
#pragma unroll
  for (int p = 0; p < kPacks; ++p) {
    if (start(p) < end) {
      packs[p] = LoadPack<T, kWidth>(data + start(p) * sizeof(T));
    }
  }
  bool is_finite = true;
#pragma unroll
  for (int p = 0; p < kPacks; ++p) {
    L values[kWidth];
    for (int e = 0; e < kWidth; ++e) {
      const L value = Decode<L, T>(packs[p], e);
      is_finite &= isfinite(value);
      values[e] = value * factor;
    }
    if (start(p) < end && factor != 1) {
      StorePack(Encode<T, kWidth>(values), data + start(p) * sizeof(T));
    }
  }
  return is_finite;
}

template <class T>
__global__ void __launch_bounds__(kThreads)
    UnscaleList(const __grid_constant__ UnscaleArguments args) {
  constexpr int kWidth = kPerVector<T>;
  constexpr int kPerBlock = kThreads * kWidth * kUnscaleVectors;
  uint32_t block = 0;
  const optimize::UnscaleItem& item = args.items.Find(block);
  const int64_t first = int64_t{block} * kPerBlock;
  const int64_t end = min(first + kPerBlock, item.count);
  const uintptr_t misfit =
      (end - first) * sizeof(T) | reinterpret_cast<uintptr_t>(item.data);
  AwaitPriorKernel();
  const float factor = *args.settings.inverse_scale_at;
  const bool is_finite =
      misfit % kVectorBytes == 0
          ? UnscalePacks<T, kWidth, kUnscaleVectors>(
                item.data, first + threadIdx.x * kWidth, end, factor)
          : UnscalePacks<T, 1, kWidth * kUnscaleVectors>(
                item.data, first + threadIdx.x, end, factor);
  if (!is_finite) *args.settings.found_infinity_at = 1;
}

}  // namespace

const void* UnscaleKernel(DType dtype) {
  return VisitDType(dtype, []<class T>(T) {
    return reinterpret_cast<const void*>(
        UnscaleList<std::conditional_t<lanes::kIsFloating<T>, T, float>>);
  });
}

}  // namespace gemops::cuda
