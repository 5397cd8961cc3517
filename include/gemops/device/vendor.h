// What an accelerator's back end implements. Exactly one is linked, chosen by
// --//device:vendor.

#ifndef GEMOPS_DEVICE_VENDOR_H_
#define GEMOPS_DEVICE_VENDOR_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gemops/device/allocator.h"

namespace gemops {
namespace vendor {
class Call;  // See gemops/ops/vendor_call.h.
}  // namespace vendor

// An ordered queue of work on one accelerator: the vendor's half of a Stream,
// and its default allocator. Any method may be called from several threads.
class Queue : public Allocator {
 public:
  // The vendor's own handle, which allocators are given.
  virtual void* native_stream() const = 0;

  // Copy bytes after the work queued so far. The host memory stays valid until
  // Synchronize() has returned.
  virtual absl::Status CopyToDevice(void* device, const void* host,
                                    size_t bytes) = 0;
  virtual absl::Status CopyToHost(void* host, const void* device,
                                  size_t bytes) = 0;

  // Is offered each call of an op, once, after its arguments have been checked.
  // Queue the work after that queued so far, and return without waiting.
  //
  // To decline a call, for its op, its dtypes, its layouts or any other reason,
  // queue nothing and return kUnimplemented. The call then runs on the host if
  // the stream allows that. Any other error is passed on to the op's caller.
  //
  // What only the data can show is the vendor's to find. For an integer divisor
  // of zero, store 0 and see TakeZeroDivision(). For an index out of range,
  // touch no memory through it, and have Synchronize() return kOutOfRange.
  virtual absl::Status Run(const vendor::Call& /*call*/) {
    return absl::UnimplementedError("");
  }

  // Waits for all queued work.
  virtual absl::Status Synchronize() = 0;

  // Whether a finished kernel has met an integer divisor of zero since the
  // last call.
  virtual bool TakeZeroDivision() { return false; }
};

namespace vendor {

// A short lower-case name, for messages. "cuda" and "none" are gemops's own.
std::string_view Name();

// A queue on device number `index`: around `native_stream` if that is given,
// else around a new stream of its own.
absl::StatusOr<std::unique_ptr<Queue>> OpenQueue(
    int index, std::optional<void*> native_stream);

}  // namespace vendor
}  // namespace gemops

#endif  // GEMOPS_DEVICE_VENDOR_H_
