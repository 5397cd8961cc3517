#include "gemops/ops/transfer.h"

#include <cstdint>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/device/stream_internals.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/cpu/copy.h"
#include "gemops/ops/host_image.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/overlap.h"

namespace gemops {
namespace {

absl::Status Transfer(const Stream& stream, const View& source,
                      const MutableView& destination) {
  const bool uploads = source.device().is_cpu();
  GEMOPS_RETURN_IF_ERROR(
      CheckView("source", source, uploads ? Device::Cpu() : stream.device()));
  GEMOPS_RETURN_IF_ERROR(CheckView("destination", destination,
                                   uploads ? stream.device() : Device::Cpu()));
  if (source.dtype() != destination.dtype() ||
      source.sizes() != destination.sizes()) {
    return absl::InvalidArgumentError(
        absl::StrCat("source is ", source.dtype(), DimsToString(source.sizes()),
                     ", but destination is ", destination.dtype(),
                     DimsToString(destination.sizes())));
  }
  if (OverlapsItself(destination)) return OverlapError("destination", "itself");
  if (Overlaps(source, destination)) {
    return OverlapError("destination", "source");
  }
  if (source.numel() == 0) return absl::OkStatus();

  const Plan plan = PlanCopy(source, destination);
  if (stream.device().is_cpu()) {
    cpu::Copy(stream.executor(), plan);
    return absl::OkStatus();
  }

  const int64_t element = SizeOf(source.dtype());
  if (plan.loop.rank == 0 ||
      (plan.loop.rank == 1 &&
       plan.loop.axes[0].stride == SlotBytes{element, element})) {
    Queue& queue = StreamInternals::queue(stream);
    const int64_t bytes = source.numel() * element;
    return uploads
               ? queue.CopyToDevice(destination.data(), source.data(), bytes)
               : queue.CopyToHost(destination.data(), source.data(), bytes);
  }

  // The layouts differ, so the host rearranges an image of the device's side.
  const int slot = uploads ? kOutSlot : kFirstSlot;
  HostImage image;
  GEMOPS_RETURN_IF_ERROR(image.Stage(stream, plan, slot));
  Plan on_host = plan;
  on_host.slots[slot].data = image.data();
  cpu::Copy(stream.executor(), on_host);
  return uploads ? image.WriteBack(stream, plan, slot) : absl::OkStatus();
}

absl::StatusOr<Tensor> TransferToNew(const Stream& stream, const View& source,
                                     Device from, const Stream& owner) {
  GEMOPS_RETURN_IF_ERROR(Named("transfer", CheckView("source", source, from)));
  absl::StatusOr<Tensor> copy =
      Named("transfer", Tensor::Empty(owner, source.dtype(), source.sizes()));
  if (copy.ok()) GEMOPS_RETURN_IF_ERROR(TransferInto(stream, source, *copy));
  return copy;
}

}  // namespace

absl::Status TransferInto(const Stream& stream, const View& source,
                          const MutableView& destination) {
  GEMOPS_RETURN_IF_ERROR(
      Named("transfer", Transfer(stream, source, destination)));
  return stream.Synchronize();
}

absl::StatusOr<Tensor> ToDevice(const Stream& stream, const View& source) {
  return TransferToNew(stream, source, Device::Cpu(), stream);
}

absl::StatusOr<Tensor> ToHost(const Stream& stream, const View& source) {
  return TransferToNew(stream, source, stream.device(),
                       stream.device().is_cpu() ? stream : Stream());
}

}  // namespace gemops
