// The threads that CPU calls run on.

#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_THREADS_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_THREADS_H_

#include "gemops/c_api.h"

namespace gemops::adapter {

// Shares tasks among as many threads as torch.get_num_threads() says. They are
// PyTorch's own, wherever that cannot hang this process or one forked from it.
extern const gemops_thread_pool kPyTorchThreads;

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_THREADS_H_
