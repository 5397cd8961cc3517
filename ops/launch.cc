#include "gemops/ops/launch.h"

#include <array>
#include <cstddef>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/device/stream_internals.h"
#include "gemops/ops/host_image.h"

namespace gemops {
namespace {

absl::Status Run(const Compiled& loops, const Stream& stream,
                 const Plan& plan) {
  return loops.engine->run(loops, stream, plan);
}

absl::Status RunOnHost(const Kernel& kernel, const Stream& stream,
                       const Plan& plan) {
  GEMOPS_DECLARE_OR_RETURN(
      host, Stream::Create(Device::Cpu(), {.executor = &stream.executor()}));
  StreamInternals::CountHostFallback(stream);

  Plan staged = plan;
  std::array<HostImage, kSlots> images;
  for (int s = 0; s < kSlots; ++s) {
    if (plan.slots[s].data == nullptr) continue;
    GEMOPS_RETURN_IF_ERROR(images[s].Stage(stream, plan, s));
    staged.slots[s].data = images[s].data();
  }
  absl::Status status = Run(*kernel.cpu(), host, staged);
  if (IsZeroDivision(status)) {
    StreamInternals::DeferZeroDivision(stream);
  } else if (!status.ok()) {
    return status;
  }
  for (int s = 0; s < kSlots; ++s) {
    if (plan.slots[s].role != Slot::Role::kOutput) continue;
    GEMOPS_RETURN_IF_ERROR(images[s].WriteBack(stream, plan, s));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Launch(const Kernel& kernel, const Stream& stream,
                    const Plan& plan) {
  if (stream.device().is_cpu()) return Run(*kernel.cpu(), stream, plan);
  if (const Compiled* loops = kernel.accelerator()) {
    return Run(*loops, stream, plan);
  }
  absl::Status status = StreamInternals::queue(stream).Launch(
      kernel.name, plan, stream.allocator());
  if (!absl::IsUnimplemented(status)) return status;
  if (StreamInternals::allows_host_fallback(stream)) {
    return RunOnHost(kernel, stream, plan);
  }
  return absl::UnimplementedError(absl::StrCat(
      "vendor ", VendorName(), " has no \"", kernel.name, "\" kernel for this ",
      plan.dtype, " call, and the stream does not set allow_host_fallback"));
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
