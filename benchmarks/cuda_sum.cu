#include "gemops/benchmarks/cuda_sum.h"

namespace gemops::benchmarks {
namespace {

constexpr int kThreads = 256;
constexpr int kLoadsPerThread = 8;
constexpr size_t kLoadsPerBlock = kThreads * kLoadsPerThread;

__global__ void __launch_bounds__(kThreads) Sum(uint4* data) {
  const uint4* first = data + blockIdx.x * kLoadsPerBlock + threadIdx.x;
  unsigned sum = 0;
#pragma unroll
  for (int i = 0; i < kLoadsPerThread; ++i) {
    const uint4 words = __ldg(first + i * kThreads);
    sum += words.x + words.y + words.z + words.w;
  }
  // A store that all but never happens keeps the loads from being dropped.
  if (sum == 1) data->x = sum;
}

}  // namespace

void LaunchSum(void* data, size_t bytes, void* native_stream) {
  const auto blocks =
      static_cast<unsigned>(bytes / sizeof(uint4) / kLoadsPerBlock);
  void* arguments[] = {static_cast<void*>(&data)};
  cudaLaunchKernel(Sum, blocks, kThreads, arguments, 0,
                   static_cast<cudaStream_t>(native_stream));
}

}  // namespace gemops::benchmarks
