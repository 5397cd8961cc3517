#include <cstdint>
#include <type_traits>

#include "gemops/ops/cuda/packs.cuh"
#include "gemops/optimize/cuda/kernels.h"

namespace gemops {
namespace lanes {
namespace {
#include "gemops/optimize/adam-inl.h"
}  // namespace
}  // namespace lanes

namespace cuda {
namespace {

using optimize::kAdamArrays;

// Updates the kWidth elements from number `i` on.
template <class T, int kWidth>
__device__ __forceinline__ void UpdatePack(
    const optimize::AdamSettings& settings, const optimize::AdamItem& item,
    int64_t i) {
  using L = Register<T>;
  const bool has_peak = item.arrays[optimize::kPeak] != nullptr;
  Pack<T, kWidth> packs[kAdamArrays] = {};
#pragma unroll
  for (int a = 0; a < kAdamArrays; ++a) {
    if (a == optimize::kPeak && !has_peak) continue;
    packs[a] = LoadPack<T, kWidth>(item.arrays[a] + i * sizeof(T));
  }
  const lanes::Adam<L> adam(settings, *item.step);
  L results[kAdamArrays][kWidth];
#pragma unroll
  for (int e = 0; e < kWidth; ++e) {
    L x[kAdamArrays];
    for (int a = 0; a < kAdamArrays; ++a) x[a] = Decode<L, T>(packs[a], e);
    adam.Update(x, has_peak);
    for (int a = 0; a < kAdamArrays; ++a) results[a][e] = x[a];
  }
#pragma unroll
  for (int a = 0; a < kAdamArrays; ++a) {
    if (a == optimize::kPeak && !has_peak) continue;
    if (a == optimize::kGradient && !adam.scales()) continue;
    StorePack(Encode<T, kWidth>(results[a]), item.arrays[a] + i * sizeof(T));
  }
}

template <class T>
__global__ void __launch_bounds__(kThreads)
    UpdateList(const __grid_constant__ AdamArguments args) {
  constexpr int kWidth = kPerVector<T>;
  uint32_t block = 0;
  const optimize::AdamItem& item = args.items.Find(block);
  const int64_t first = int64_t{block} * kThreads * kWidth;
  const int64_t end = min(first + kThreads * kWidth, item.count);
  uintptr_t misfit = (end - first) * sizeof(T);
  for (const std::byte* array : item.arrays) {
    misfit |= reinterpret_cast<uintptr_t>(array);
  }
  AwaitPriorKernel();
  const float* found = args.settings.found_infinity_at;
  if (found != nullptr && *found == 1) return;

  if (misfit % kVectorBytes == 0) {
    const int64_t i = first + threadIdx.x * kWidth;
    if (i < end) UpdatePack<T, kWidth>(args.settings, item, i);
    return;
  }
#pragma unroll 1
  for (int64_t i = first + threadIdx.x; i < end; i += kThreads) {
    UpdatePack<T, 1>(args.settings, item, i);
  }
}

}  // namespace

const void* AdamKernel(DType dtype) {
  return VisitDType(dtype, []<class T>(T) {
    return reinterpret_cast<const void*>(
        UpdateList<std::conditional_t<lanes::kIsFloating<T>, T, float>>);
  });
}

}  // namespace cuda
}  // namespace gemops
