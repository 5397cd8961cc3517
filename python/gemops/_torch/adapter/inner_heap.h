// Memory on the CPU for a graph's inner tensors, which the program never gets.
//
// malloc gives large blocks back to the system, so that each call of a graph
// would fault their pages in again, on all threads at once. This heap keeps its
// pages, and gives the same ones to the same tensors in each call.

#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_INNER_HEAP_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_INNER_HEAP_H_

#include <c10/core/Allocator.h>

namespace gemops::adapter {

// What does not fit the heap, or is small, comes from PyTorch's allocator. So
// its memory can be freed only through the DataPtr, and never as a raw pointer.
c10::Allocator* InnerAllocator();

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_INNER_HEAP_H_
