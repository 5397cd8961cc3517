#include "gemops/ops/host_image.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <utility>
#include <vector>

#include "gemops/device/status_macros.h"
#include "gemops/device/stream_internals.h"
#include "gemops/ops/iterate.h"
#include "gemops/ops/launch.h"

namespace gemops {

absl::Status HostImage::Stage(const Stream& stream, const Iteration& iteration,
                              int slot) {
  const Slot& device = iteration.slots[slot];
  back_ = iteration.loop.ReachBack(slot) + iteration.reduced.ReachBack(slot);
  const int64_t span = iteration.loop.Reach(slot) +
                       iteration.reduced.Reach(slot) + SizeOf(device.dtype) -
                       back_;
  GEMOPS_DECLARE_OR_RETURN(bytes,
                           Tensor::Empty(Stream(), DType::kUInt8, {span}));
  bytes_ = std::move(bytes);
  if (device.role != Slot::Role::kInput) return absl::OkStatus();
  Queue& queue = StreamInternals::queue(stream);
  GEMOPS_RETURN_IF_ERROR(
      queue.CopyToHost(bytes_.data(), device.data + back_, span));
  return queue.Synchronize();
}

absl::Status HostImage::WriteBack(const Stream& stream,
                                  const Iteration& iteration, int slot) const {
  // As a loop over bytes from the lowest on, whose innermost axis is then the
  // longest run.
  const Slot& device = iteration.slots[slot];
  LoopOf<1> unsorted;
  for (const NestAxis& axis : iteration.loop) {
    unsorted.Append({axis.size, {std::abs(axis.stride[slot])}});
  }
  std::ranges::sort(unsorted.axes, unsorted.axes + unsorted.rank, {},
                    &AxisOf<1>::stride);
  LoopOf<1> bytes;
  bytes.Append({SizeOf(device.dtype), {1}});
  for (const AxisOf<1>& axis : unsorted) bytes.Append(axis);
  const AxisOf<1> inner = bytes.AxisOrUnit(0);
  const int64_t run = inner.stride[0] == 1 ? inner.size : 1;

  Queue& queue = StreamInternals::queue(stream);
  absl::Status status;
  for (int64_t i = 0; i < bytes.Count() && status.ok(); i += run) {
    const int64_t offset = back_ + bytes.OffsetsAt(i)[0];
    status = queue.CopyToDevice(device.data + offset, data() + offset, run);
  }
  status.Update(queue.Synchronize());
  return status;
}

absl::Status RunOnImages(std::string_view kernel, const Stream& stream,
                         absl::Span<const View* const> views, size_t outputs,
                         absl::FunctionRef<absl::Status(
                             const Stream&, absl::Span<const MutableView>)>
                             run) {
  if (!StreamInternals::allows_host_fallback(stream)) {
    return NoKernelError(kernel, NameOf(views[views[0] == nullptr]->dtype()));
  }
  GEMOPS_DECLARE_OR_RETURN(
      host, Stream::Create(Device::Cpu(), {.executor = &stream.executor()}));
  StreamInternals::CountHostFallback(stream);

  std::vector<Iteration> walks(views.size());
  std::vector<HostImage> images(views.size());
  std::vector<MutableView> mirrors(views.size(), {nullptr, DType::kBool, {0}});
  for (size_t i = 0; i < views.size(); ++i) {
    if (views[i] == nullptr) continue;
    const View& view = *views[i];
    mirrors[i] = {nullptr, view.dtype(), view.sizes()};
    if (view.numel() == 0) continue;
    Slot& slot = walks[i].slots[kResultSlot];
    SetInput(view, slot);
    IterateElementwise({&view}, walks[i]);
    GEMOPS_RETURN_IF_ERROR(images[i].Stage(stream, walks[i], kResultSlot));
    mirrors[i] = {images[i].data() +
                      (static_cast<const std::byte*>(view.data()) - slot.data),
                  view.dtype(), view.sizes(), view.strides()};
  }
  GEMOPS_RETURN_IF_ERROR(run(host, mirrors));
  for (size_t i = 0; i < outputs; ++i) {
    if (mirrors[i].numel() == 0) continue;
    GEMOPS_RETURN_IF_ERROR(images[i].WriteBack(stream, walks[i], kResultSlot));
  }
  return absl::OkStatus();
}

}  // namespace gemops
