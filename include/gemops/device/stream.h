#ifndef GEMOPS_DEVICE_STREAM_H_
#define GEMOPS_DEVICE_STREAM_H_

#include <cstdint>
#include <memory>
#include <optional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gemops/device/allocator.h"
#include "gemops/device/device.h"
#include "gemops/device/executor.h"

namespace gemops {

struct StreamOptions {
  // The caller's own stream, such as a cudaStream_t; null is CUDA's default
  // stream. If unset, an accelerator's Stream creates and owns one.
  std::optional<void*> native_stream = std::nullopt;

  // Null picks the default. Neither is owned: both must outlive the stream and
  // the tensors allocated on it.
  Allocator* allocator = nullptr;
  Executor* executor = nullptr;

  // Whether an op for which the vendor has no kernel may be staged through
  // host memory, waiting for the device, instead of giving kUnimplemented.
  bool allow_host_fallback = false;
};

// Where ops run: a device, with the allocator and the threads to use.
//
// On the CPU an op has finished when it returns. On an accelerator it has been
// queued, in order, and the call does not wait. A Stream is a handle: copies
// are the same stream, and many threads may use it at once. Keep one alive as
// long as any CUDA graph captured on it.
class Stream {
 public:
  // The CPU, with the default allocator and pool. Costs nothing to make.
  Stream() = default;

  // A stream on `device`; the error says why if that cannot be used.
  static absl::StatusOr<Stream> Create(Device device,
                                       const StreamOptions& options = {});

  Device device() const;
  Allocator& allocator() const;
  Executor& executor() const;

  // The vendor's stream, such as a cudaStream_t. Null on the CPU.
  void* native_stream() const;

  // Waits for all queued work. Reports, once, any failure since the last call:
  // an integer division by zero on an accelerator surfaces here.
  absl::Status Synchronize() const;

  // How many calls of ops were staged through host memory.
  int64_t host_fallback_count() const;

 private:
  friend class StreamInternals;
  struct State;

  // What an op does with this handle; see StreamInternals.
  enum class Role : uint8_t { kRun, kOffer, kCheck, kStandIn };

  std::shared_ptr<State> state_;
  Role role_ = Role::kRun;
};

}  // namespace gemops

#endif  // GEMOPS_DEVICE_STREAM_H_
