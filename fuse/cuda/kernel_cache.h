// The kernels that NVRTC has compiled in this process, and the threads that
// compile them.

#ifndef GEMOPS_FUSE_CUDA_KERNEL_CACHE_H_
#define GEMOPS_FUSE_CUDA_KERNEL_CACHE_H_

#include <atomic>
#include <cstddef>
#include <string>

#include "gemops/device/cuda/launcher.h"
#include "gemops/fuse/cuda/source.h"

namespace gemops::fuse {

// A kernel is never unloaded, since a captured CUDA graph or a queued launch
// may use it. So a process takes on only this many, and further groups stay on
// the first tier.
inline constexpr size_t kMostKernels = 8192;

// One source, for one architecture. It lasts as long as the process.
class JitKernel {
 public:
  // Starts compiling, unless that has been asked for before. Returns null, and
  // counts a failure, if it is new and there are kMostKernels already.
  static JitKernel* Request(const Source& source, int architecture);

  // The kernel to launch, or null while there is none. It never waits for the
  // compiler, and loads nothing during a capture.
  void* Find(cuda::Launcher& launcher);

  // The same code for a launch that calls share, once one has asked for it.
  std::atomic<JitKernel*> shared = nullptr;

 private:
  friend class KernelCache;

  std::string name_;
  std::string cubin_;  // Until it is loaded.
  // Whoever clears this loads the cubin.
  std::atomic<bool> awaits_loading_ = false;
  std::atomic<void*> kernel_ = nullptr;
};

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_CUDA_KERNEL_CACHE_H_
