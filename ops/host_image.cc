#include "gemops/ops/host_image.h"

#include <cstdint>
#include <utility>

#include "gemops/device/status_macros.h"
#include "gemops/device/stream_internals.h"
#include "gemops/ops/layout.h"

namespace gemops {

absl::Status HostImage::Stage(const Stream& stream, const Plan& plan,
                              int slot) {
  const Slot& device = plan.slots[slot];
  const int64_t span =
      plan.loop.Reach(slot) + plan.reduced.Reach(slot) + SizeOf(device.dtype);
  GEMOPS_DECLARE_OR_RETURN(bytes,
                           Tensor::Empty(Stream(), DType::kUInt8, {span}));
  bytes_ = std::move(bytes);
  if (device.role != Slot::Role::kInput) return absl::OkStatus();
  Queue& queue = StreamInternals::queue(stream);
  GEMOPS_RETURN_IF_ERROR(queue.CopyToHost(data(), device.data, span));
  return queue.Synchronize();
}

absl::Status HostImage::WriteBack(const Stream& stream, const Plan& plan,
                                  int slot) const {
  // As a loop over bytes, whose innermost axis is then the longest run.
  const Slot& device = plan.slots[slot];
  Loop bytes;
  bytes.Append({SizeOf(device.dtype), {1}});
  for (const Axis& axis : plan.loop) {
    bytes.Append({axis.size, {axis.stride[slot]}});
  }
  SortLoop(bytes, 0);
  const Axis inner = bytes.AxisOrUnit(0);
  const int64_t run = inner.stride[0] == 1 ? inner.size : 1;

  Queue& queue = StreamInternals::queue(stream);
  absl::Status status;
  for (int64_t i = 0; i < bytes.Count() && status.ok(); i += run) {
    const int64_t offset = bytes.OffsetsAt(i)[0];
    status = queue.CopyToDevice(device.data + offset, data() + offset, run);
  }
  status.Update(queue.Synchronize());
  return status;
}

}  // namespace gemops
