// The threads that CPU calls run on.

#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_THREADS_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_THREADS_H_

#include "gemops/c_api.h"

namespace gemops::adapter {

// Shares tasks among as many threads as torch.get_num_threads() says. They are
// PyTorch's own, wherever that cannot hang this process or one forked from it.
extern const gemops_thread_pool kPyTorchThreads;

// Whether this process is a fork from before this library was loaded, so that
// OpenMP may be waiting for threads that it has lost.
extern const bool kMayHaveLostThreads;

// In such a process, call this before computing a pointwise result on the CPU.
// PyTorch would use OpenMP for a large one, so a program that works without
// gemops has lost no threads, and gemops uses OpenMP from then on.
void NotePointwise(const DLTensor& result);

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_THREADS_H_
