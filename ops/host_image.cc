#include "gemops/ops/host_image.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <utility>

#include "gemops/device/status_macros.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/loop.h"

namespace gemops {
namespace {

// How far a view's first element lies above its lowest.
int64_t BytesBefore(const View& view) {
  return static_cast<const std::byte*>(view.data()) -
         static_cast<const std::byte*>(view.lowest());
}

}  // namespace

absl::StatusOr<HostImage> HostImage::Of(const View& original) {
  GEMOPS_DECLARE_OR_RETURN(
      bytes, Tensor::Empty(Stream(), DType::kUInt8, {original.byte_span()}));
  return HostImage(original, std::move(bytes));
}

HostImage::HostImage(const View& original, Tensor bytes)
    : original_(const_cast<void*>(original.lowest())),
      bytes_(std::move(bytes)),
      view_(static_cast<std::byte*>(bytes_.data()) + BytesBefore(original),
            original.dtype(), original.sizes(), original.strides()) {}

absl::Status HostImage::Download(Queue& queue) const {
  if (view_.numel() == 0) return absl::OkStatus();
  return queue.CopyToHost(bytes_.data(), original_, view_.byte_span());
}

absl::Status HostImage::Upload(Queue& queue) const {
  if (view_.numel() == 0) return absl::OkStatus();
  // The elements as a loop over bytes from the lowest on. Its innermost axis is
  // then the longest run without gaps.
  LoopOf<1> unsorted;
  for (int dim = 0; dim < view_.rank(); ++dim) {
    const int64_t stride = std::abs(ByteStride(view_, dim));
    if (stride != 0) unsorted.Append({view_.sizes()[dim], {stride}});
  }
  std::ranges::sort(unsorted.axes, unsorted.axes + unsorted.rank, {},
                    &AxisOf<1>::stride);
  LoopOf<1> bytes;
  bytes.Append({SizeOf(view_.dtype()), {1}});
  for (const AxisOf<1>& axis : unsorted) bytes.Append(axis);
  const AxisOf<1> inner = bytes.AxisOrUnit(0);
  const int64_t run = inner.stride[0] == 1 ? inner.size : 1;

  for (int64_t i = 0; i < bytes.Count(); i += run) {
    const int64_t offset = bytes.OffsetsAt(i)[0];
    GEMOPS_RETURN_IF_ERROR(
        queue.CopyToDevice(static_cast<std::byte*>(original_) + offset,
                           bytes_.data<uint8_t>() + offset, run));
  }
  return absl::OkStatus();
}

}  // namespace gemops
