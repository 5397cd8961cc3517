#ifndef GEMOPS_DEVICE_CUDA_LAUNCHER_H_
#define GEMOPS_DEVICE_CUDA_LAUNCHER_H_

#include <cstdint>

#include "absl/status/status.h"
#include "gemops/device/stream.h"
#include "gemops/device/stream_internals.h"
#include "gemops/device/vendor.h"

namespace gemops::cuda {

// A CUDA stream's queue, as the engines see it.
class Launcher : public Queue {
 public:
  static Launcher& Of(const Stream& stream) {
    return static_cast<Launcher&>(StreamInternals::queue(stream));
  }

  virtual int multiprocessors() const = 0;
  virtual int l2_cache_bytes() const = 0;

  // Where a kernel stores 1 to report an integer divisor of zero.
  virtual int* zero_division() const = 0;

  // Queues `blocks` blocks of kThreads threads. `kernel` is a __global__
  // function that takes `*argument` and calls AwaitPriorKernel().
  virtual absl::Status LaunchKernel(const void* kernel, int64_t blocks,
                                    const void* argument) = 0;
};

}  // namespace gemops::cuda

#endif  // GEMOPS_DEVICE_CUDA_LAUNCHER_H_
