#include "gemops/fuse/kernel/back_end.h"

#include "gemops/fuse/fused.h"

namespace gemops::fuse {

bool AcceleratorHasFusedKernels() { return false; }

CompiledKernel CompileForAccelerator(const Kernel&, const Stream&) {
  return nullptr;
}

absl::Status RunTogetherOnAccelerator(const Stream&,
                                      absl::Span<const KernelCall>, bool) {
  return absl::OkStatus();
}

AroundProducts Inlinable(const Products&, AroundProducts) { return {}; }

CompiledKernel CompileForAccelerator(const Products&, AroundProducts,
                                     const Stream&) {
  return nullptr;
}

KernelCounts WaitForKernels() { return {}; }

bool LoadKernels(const Stream&) { return true; }

}  // namespace gemops::fuse
