// What a back end makes of a kernel.

#ifndef GEMOPS_FUSE_KERNEL_BACK_END_H_
#define GEMOPS_FUSE_KERNEL_BACK_END_H_

#include <functional>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "gemops/device/stream.h"
#include "gemops/fuse/kernel/kernel.h"
#include "gemops/fuse/kernel/products.h"
#include "gemops/fuse/kernel/stepwise.h"

namespace gemops::fuse {

// Queues a kernel, to which it refers. Any thread may call it, with a stream of
// the device that it was compiled for.
using CompiledKernel = std::function<absl::Status(const Stream&, Buffers)>;

CompiledKernel CompileForCpu(const Kernel& kernel);

// The build's vendor chooses the next five. Where the first is false, graphs
// are left unfused, and the others are never called.
bool AcceleratorHasFusedKernels();
CompiledKernel CompileForAccelerator(const Kernel& kernel,
                                     const Stream& stream);

struct KernelCall {
  const CompiledKernel* kernel;
  Buffers buffers;
  // If not 0, the kernel is a map over dense vectors, and this call has only so
  // many of their elements. Only the second tier can run that.
  int64_t length = 0;
};

// Queues calls, none of which writes what another uses. Maps with the same code
// share launches. With `needs_second_tier`, it returns kCancelled and queues
// nothing if one of them would run on the first tier.
absl::Status RunTogetherOnAccelerator(const Stream& stream,
                                      absl::Span<const KernelCall> calls,
                                      bool needs_second_tier);

// The kernels that run before and after some products. Either may be null.
struct AroundProducts {
  const Kernel* prologue = nullptr;
  const Kernel* epilogue = nullptr;
};

// Those of them that can run inside the products' own kernel.
AroundProducts Inlinable(const Products& products, AroundProducts around);

// That kernel, which refers to all three.
CompiledKernel CompileForAccelerator(const Products& products,
                                     AroundProducts inlined,
                                     const Stream& stream);

// On either device, for a kernel without reductions.
inline CompiledKernel CompileStepwise(const Kernel& kernel) {
  return [steps = Stepwise(kernel)](const Stream& stream, Buffers buffers) {
    return steps.Run(stream, buffers);
  };
}

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_KERNEL_BACK_END_H_
