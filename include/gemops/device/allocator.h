#ifndef GEMOPS_DEVICE_ALLOCATOR_H_
#define GEMOPS_DEVICE_ALLOCATOR_H_

#include <cstddef>

#include "absl/status/statusor.h"

namespace gemops {

// The source of a stream's tensors and scratch memory.
//
// Memory is stream-ordered, as cudaMallocAsync's is: a block may be returned
// while work already queued on `native_stream` still uses it, and must not be
// handed to another stream until that work is done. `native_stream` is null on
// the CPU. Both methods are called from whichever threads call ops.
class Allocator {
 public:
  virtual ~Allocator() = default;

  // Returns `bytes` (never 0) on the stream's device, aligned to 16 bytes at
  // least, or kResourceExhausted.
  virtual absl::StatusOr<void*> Allocate(size_t bytes, void* native_stream) = 0;

  // Takes back a block, with the arguments it was allocated with.
  virtual void Deallocate(void* data, size_t bytes, void* native_stream) = 0;
};

}  // namespace gemops

#endif  // GEMOPS_DEVICE_ALLOCATOR_H_
