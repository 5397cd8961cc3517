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

  // Leaves a zero divisor for the next Synchronize() to report.
  static void DeferZeroDivision(const Stream& stream);
};

}  // namespace gemops

#endif  // GEMOPS_DEVICE_STREAM_INTERNALS_H_
