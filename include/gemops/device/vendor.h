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

  // Waits for all queued work.
  virtual absl::Status Synchronize() = 0;

  // Whether a finished kernel has met an integer divisor of zero since the
  // last call.
  virtual bool TakeZeroDivision() { return false; }
};

namespace vendor {

// A short lower-case name, for messages.
std::string_view Name();

// A queue on device number `index`: around `native_stream` if that is given,
// else around a new stream of its own.
absl::StatusOr<std::unique_ptr<Queue>> OpenQueue(
    int index, std::optional<void*> native_stream);

}  // namespace vendor
}  // namespace gemops

#endif  // GEMOPS_DEVICE_VENDOR_H_
