#include "gemops/ops/launch.h"

#include <array>
#include <cstddef>
#include <memory>

#include "absl/strings/str_cat.h"
#include "gemops/device/cause.h"
#include "gemops/device/status_macros.h"
#include "gemops/device/stream_internals.h"
#include "gemops/ops/host_image.h"

namespace gemops {
namespace {

absl::Status RunOnHost(const Kernel& kernel, const Stream& stream,
                       const Iteration& iteration) {
  GEMOPS_DECLARE_OR_RETURN(
      host, Stream::Create(Device::Cpu(), {.executor = &stream.executor()}));
  StreamInternals::CountHostFallback(stream);

  const auto staged = std::make_unique<Iteration>(iteration);
  std::array<HostImage, kMaxSlots> images;
  for (int s = 0; s < iteration.slot_count(); ++s) {
    if (iteration.slots[s].data == nullptr) continue;
    GEMOPS_RETURN_IF_ERROR(images[s].Stage(stream, iteration, s));
    staged->slots[s].data = images[s].data();
  }
  absl::Status status = Launch(kernel, host, *staged);
  if (CauseOf(status) == Cause::kZeroDivision) {
    StreamInternals::DeferZeroDivision(stream);
  } else if (!status.ok()) {
    return status;
  }
  for (int s = 0; s < iteration.outputs; ++s) {
    if (iteration.slots[s].data == nullptr) continue;
    GEMOPS_RETURN_IF_ERROR(images[s].WriteBack(stream, iteration, s));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status LaunchOnVendor(const Kernel& kernel, const Stream& stream,
                            const Iteration& iteration) {
  if (StreamInternals::allows_host_fallback(stream)) {
    return RunOnHost(kernel, stream, iteration);
  }
  return NoKernelError(kernel.name, NameOf(iteration.dtype));
}

absl::Status NoKernelError(std::string_view kernel, std::string_view dtype) {
  return absl::UnimplementedError(absl::StrCat(
      "vendor ", VendorName(), " has no \"", kernel, "\" kernel for this ",
      dtype, " call, and the stream does not set allow_host_fallback"));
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
