#include "gemops/ops/transfer.h"

#include <cstddef>
#include <cstdint>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/device/stream_internals.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/cpu/copy.h"
#include "gemops/ops/host_image.h"
#include "gemops/ops/iterate.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/overlap.h"

namespace gemops {
namespace {

absl::Status Transfer(const Stream& stream, const View& source,
                      const MutableView& destination) {
  const bool uploads = source.device().is_cpu();
  GEMOPS_RETURN_IF_ERROR(CheckStoredView(
      "source", source, uploads ? Device::Cpu() : stream.device()));
  GEMOPS_RETURN_IF_ERROR(CheckStoredView(
      "destination", destination, uploads ? stream.device() : Device::Cpu()));
  if (source.dtype() != destination.dtype() ||
      source.sizes() != destination.sizes()) {
    return absl::InvalidArgumentError(
        absl::StrCat("source is ", source.dtype(), DimsToString(source.sizes()),
                     ", but destination is ", destination.dtype(),
                     DimsToString(destination.sizes())));
  }
  if (OverlapsItself(destination)) {
    return Refusal(Cause::kSelfOverlap,
                   "destination overlaps itself in memory");
  }
  if (Overlaps(source, destination)) {
    return OverlapError("destination", "source");
  }
  if (source.numel() == 0) return absl::OkStatus();

  const Iteration copy = IterateCopy(source, destination);
  if (stream.device().is_cpu()) {
    cpu::Copy(stream.executor(), copy);
    return absl::OkStatus();
  }

  Queue& queue = StreamInternals::queue(stream);
  const int64_t element = SizeOf(source.dtype());
  if (copy.loop.rank == 0 ||
      (copy.loop.rank == 1 &&
       copy.loop.axes[0].stride == Offsets{element, element})) {
    std::byte* const to = copy.slots[kResultSlot].data;
    const std::byte* const from = copy.slots[kSourceSlot].data;
    const int64_t bytes = source.numel() * element;
    return uploads ? queue.CopyToDevice(to, from, bytes)
                   : queue.CopyToHost(to, from, bytes);
  }

  // The layouts differ, so the host rearranges an image of the device's side.
  GEMOPS_DECLARE_OR_RETURN(image,
                           HostImage::Of(uploads ? destination : source));
  absl::Status status;
  if (uploads) {
    cpu::Copy(stream.executor(), IterateCopy(source, image.view()));
    status = image.Upload(queue);
  } else {
    status = image.Download(queue);
  }
  status.Update(queue.Synchronize());
  if (status.ok() && !uploads) {
    cpu::Copy(stream.executor(), IterateCopy(image.view(), destination));
  }
  return status;
}

absl::StatusOr<Tensor> TransferToNew(const Stream& stream, const View& source,
                                     Device from, const Stream& owner) {
  GEMOPS_RETURN_IF_ERROR(
      Named("transfer", CheckStoredView("source", source, from)));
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
