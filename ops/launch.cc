#include "gemops/ops/launch.h"

#include <array>
#include <cstddef>
#include <cstring>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "gemops/device/cause.h"
#include "gemops/device/status_macros.h"
#include "gemops/device/stream_internals.h"
#include "gemops/ops/host_image.h"
#include "gemops/ops/promote.h"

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
  if (CauseOf(status) == Cause::kZeroDivision) {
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

// Gives a float32 immediate the plan's 16-bit dtype, if that changes no value.
bool NarrowExactly(Slot& slot, DType dtype) {
  if (slot.role != Slot::Role::kImmediate || slot.dtype == dtype) return false;
  const auto narrow = [&]<class Half>(Half) {
    float wide = 0;
    std::memcpy(&wide, &slot.immediate, sizeof(wide));
    const Half half(wide);
    if (static_cast<float>(half) != wide) return false;
    slot = {Slot::Role::kImmediate, dtype, dtype};
    std::memcpy(&slot.immediate, &half, sizeof(half));
    return true;
  };
  return dtype == DType::kFloat16 ? narrow(Float16()) : narrow(BFloat16());
}

absl::Status AskVendor(std::string_view kernel, const Stream& stream,
                       const Plan& plan) {
  const auto ask = [&](std::string_view name, const Plan& offered) {
    return StreamInternals::queue(stream).Launch(name, offered,
                                                 stream.allocator());
  };
  if (!IsHalf(plan.dtype)) return ask(kernel, plan);

  // A vendor's kernel may know numbers only in the plan's dtype.
  Plan narrow = plan;
  NarrowExactly(narrow.parameter, plan.dtype);
  if (narrow.parameter.role == Slot::Role::kImmediate &&
      narrow.parameter.dtype != plan.dtype) {
    return ask(absl::StrCat(kernel, "_wide"), plan);
  }
  absl::Status status = ask(kernel, narrow);
  bool narrowed = false;
  for (Slot& slot : narrow.slots) narrowed |= NarrowExactly(slot, plan.dtype);
  return narrowed && absl::IsUnimplemented(status) ? ask(kernel, narrow)
                                                   : status;
}

}  // namespace

absl::Status Launch(const Kernel& kernel, const Stream& stream,
                    const Plan& plan) {
  if (stream.device().is_cpu()) return Run(*kernel.cpu(), stream, plan);
  if (const Compiled* loops = kernel.accelerator()) {
    return Run(*loops, stream, plan);
  }
  absl::Status status = AskVendor(kernel.name, stream, plan);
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
