#include <cstdint>

#include "gemops/device/dtype_set.h"
#include "gemops/engines/search/cuda/kernels.h"
#include "gemops/ops/cuda/packs.cuh"
#include "gemops/ops/cuda/walker.h"

namespace gemops::search {
namespace {

using cuda::kThreads;

template <class T, class Index>
__global__ void __launch_bounds__(kThreads)
    Search(const __grid_constant__ Work work) {
  using L = TableOf<T>;
  const int64_t size = work.rows * work.count;
  const int64_t first =
      int64_t{blockIdx.x} * kPerThread * kThreads + threadIdx.x;
  const L* rows[kPerThread];
  L values[kPerThread];
  cuda::AwaitPriorKernel();
#pragma unroll
  for (int n = 0; n < kPerThread; ++n) {
    const int64_t i = min(first + n * kThreads, size - 1);
    values[n] = cuda::LoadAs<L, T>(work.values + i * sizeof(T));
    rows[n] = reinterpret_cast<const L*>(work.table) +
              (work.rows > 1 ? i / work.count * work.length : 0);
  }
  Index answers[kPerThread];
  Answer(work, rows, values, answers);
#pragma unroll
  for (int n = 0; n < kPerThread; ++n) {
    const int64_t i = first + n * kThreads;
    if (i >= size) break;
    if (work.result_dtype == DType::kInt64) {
      reinterpret_cast<int64_t*>(work.result)[i] = answers[n];
    } else if (work.result_dtype == DType::kInt32) {
      reinterpret_cast<int32_t*>(work.result)[i] = answers[n];
    } else {
      reinterpret_cast<uint8_t*>(work.result)[i] = answers[n];
    }
  }
}

}  // namespace

const void* SearchKernel(const Work& work) {
  const void* kernel = nullptr;
  ForEachDTypeIn<kNumberDTypes>([&]<class T>(T, int) {
    if (DTypeOf<T>() != work.dtype) return;
    kernel = reinterpret_cast<const void*>(work.length <= cuda::kMaxCount
                                               ? Search<T, uint32_t>
                                               : Search<T, uint64_t>);
  });
  return kernel;
}

}  // namespace gemops::search
