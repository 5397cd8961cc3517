#ifndef GEMOPS_BENCHMARKS_CUDA_SUM_H_
#define GEMOPS_BENCHMARKS_CUDA_SUM_H_

#include <cstddef>

namespace gemops::benchmarks {

// Queues, on a cudaStream_t, a kernel that reads `data` as fast as the GPU can
// and may overwrite its first word. `bytes` is a multiple of 1 MiB. A failure
// shows in cudaGetLastError().
void LaunchSum(void* data, size_t bytes, void* native_stream);

}  // namespace gemops::benchmarks

#endif  // GEMOPS_BENCHMARKS_CUDA_SUM_H_
