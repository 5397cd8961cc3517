// The threads that CPU calls run on.

#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_THREADS_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_THREADS_H_

#include <cstdint>

#include "c_api.h"

namespace gemops::adapter {

// Shares tasks among as many threads as torch.get_num_threads() says: PyTorch's
// own, wherever that cannot hang this process or one forked from it.
void ParallelFor(int64_t tasks, GemopsRangeFunction run,
                 void* context) noexcept;

// How many that is: one, within another parallel loop.
int ThreadCount() noexcept;

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_THREADS_H_
