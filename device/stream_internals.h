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

  // Whether the stream is an external vendor's, to which ops offer their calls;
  // see ops/offer.h. A stream that has been moved from is the CPU's.
  static bool makes_offers(const Stream& stream) {
    return stream.role_ == Stream::Role::kOffer && stream.state_ != nullptr;
  }

  // The same stream, but one on which an op only checks its arguments and
  // obtains its outputs.
  static Stream ForChecking(Stream stream) {
    stream.role_ = Stream::Role::kCheck;
    return stream;
  }
  static bool only_checks(const Stream& stream) {
    return stream.role_ == Stream::Role::kCheck;
  }

  // Counts a host fallback, and gives the CPU stream that stands in for the
  // vendor's during it. Where an op has other rules on an accelerator than on
  // the CPU, it follows the accelerator's there.
  static Stream BeginHostFallback(const Stream& stream);
  static bool stands_in(const Stream& stream) {
    return stream.role_ == Stream::Role::kStandIn;
  }

  // Whether new results are laid out as PyTorch's GPU kernels do it, which is
  // not always as its CPU kernels do. Set it before the stream is used.
  static bool has_gpu_strides(const Stream& stream);
  static void UseGpuStrides(const Stream& stream);

  // Leaves a zero divisor for the next Synchronize() to report.
  static void DeferZeroDivision(const Stream& stream);
};

}  // namespace gemops

#endif  // GEMOPS_DEVICE_STREAM_INTERNALS_H_
