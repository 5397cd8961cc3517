#include "gemops/ops/launch.h"

#include <cstddef>

#include "gemops/device/status_macros.h"
#include "gemops/device/stream_internals.h"

namespace gemops {

absl::Status SkipLaunch(const Stream& stream) {
  if (StreamInternals::only_checks(stream)) return absl::OkStatus();
  return absl::InternalError(
      "a kernel was launched on a vendor's stream, which takes only whole ops");
}

Scratch::~Scratch() {
  if (data_ == nullptr) return;
  stream_.allocator().Deallocate(data_, bytes_, stream_.native_stream());
}

absl::Status Scratch::Allocate(size_t bytes) {
  GEMOPS_DECLARE_OR_RETURN(
      data, stream_.allocator().Allocate(bytes, stream_.native_stream()));
  data_ = data;
  bytes_ = bytes;
  return absl::OkStatus();
}

}  // namespace gemops
