#ifndef GEMOPS_DEVICE_STREAM_INTERNALS_H_
#define GEMOPS_DEVICE_STREAM_INTERNALS_H_

#include "gemops/device/stream.h"
#include "gemops/device/vendor.h"

namespace gemops {

// The parts of an accelerator's Stream that only the library uses.
class StreamInternals {
 public:
  static Queue& queue(const Stream& stream);
  static bool allows_host_fallback(const Stream& stream);
  static void CountHostFallback(const Stream& stream);

  // Whether new results are laid out as PyTorch's GPU kernels do it, which is
  // not always as its CPU kernels do. Set it before the stream is used.
  static bool has_gpu_strides(const Stream& stream);
  static void UseGpuStrides(const Stream& stream);

  // Leaves a zero divisor for the next Synchronize() to report.
  static void DeferZeroDivision(const Stream& stream);
};

}  // namespace gemops

#endif  // GEMOPS_DEVICE_STREAM_INTERNALS_H_
