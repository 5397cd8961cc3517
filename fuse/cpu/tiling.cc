#include "gemops/fuse/cpu/tiling.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "gemops/ops/cpu/tiler.h"

namespace gemops::fuse {
namespace {

// A few registers of float32 fit the first cache. With half as many elements,
// the calls of the loops cost a tenth more.
constexpr int64_t kTileElements = 2048;
// A map that moves more bytes than this for each element has tiles of half the
// size, so that a burst of prefetches does not overfill the core's queue.
constexpr int64_t kMostBytesPerElement = 16;
// A smaller tile costs more in calls than staging its operands would.
constexpr int64_t kLeastTileElements = 256;
// With a transposed input, tiles are narrowed, but not below this width.
constexpr int64_t kLeastTransposedColumns = 32;

Dims AxesIn(int begin, int end) {
  Dims axes(end - begin);
  std::iota(axes.begin(), axes.end(), begin);
  return axes;
}

int64_t BytesPerElement(const Kernel& kernel) {
  int64_t bytes = 0;
  for (const Instruction& each : kernel.instructions) {
    if (each.opcode == Opcode::kReduce || each.access.node < 0) continue;
    if (each.varying_axes == kernel.all_axes()) bytes += SizeOf(each.dtype);
  }
  return bytes;
}

// A reduction's tiles decide the order of its sums, so they have one size.
int64_t MostElements(const Kernel& kernel) {
  const bool moves_much = kernel.traversal == Traversal::kMap &&
                          BytesPerElement(kernel) > kMostBytesPerElement;
  return moves_much ? kTileElements / 2 : kTileElements;
}

int64_t MostColumns(const Kernel& kernel) {
  const int64_t elements = MostElements(kernel);
  if (const int transposed = kernel.TransposedAxis(); transposed != 0) {
    return std::max(elements / kernel.sizes[transposed],
                    kLeastTransposedColumns);
  }
  // The reduced axes often lie between the first two inner ones in memory. If
  // they give a tile enough rows, its columns span only the first inner axis.
  const int64_t first = std::min(kernel.sizes[0], elements);
  const bool has_enough_rows =
      kernel.traversal == Traversal::kColumns &&
      first * std::min(kernel.OuterCount(), kernel.piece) >= kLeastTileElements;
  return has_enough_rows ? first : elements;
}

// The axis along which a transposed input is dense comes first.
Side RowsOf(const Kernel& kernel, const Side& columns) {
  Dims axes = AxesIn(kernel.inner_rank, kernel.rank());
  std::ranges::stable_partition(
      axes, [first = kernel.TransposedAxis()](int64_t axis) {
        return axis == first;
      });
  return Side(kernel, std::move(axes), MostElements(kernel) / columns.length());
}

}  // namespace

Side::Side(const Kernel& kernel, Dims axes, int64_t limit)
    : axes_(std::move(axes)) {
  if (axes_.empty()) return;
  for (const int64_t axis : axes_) {
    sizes_.push_back(kernel.sizes[axis]);
    count_ *= sizes_.back();
  }
  while (cut_ + 1 < axes_.size() && sizes_[cut_] <= limit / unit_) {
    unit_ *= sizes_[cut_++];
  }
  step_ = std::min(limit / unit_, sizes_[cut_]);
  run_ = unit_ * sizes_[cut_];
  tiles_in_run_ = cpu::CeilDiv(sizes_[cut_], step_);
  spanned_.assign(axes_.begin(), axes_.begin() + cut_ + (step_ > 1 ? 1 : 0));
  for (const int64_t axis : spanned_) spanned_bits_ |= uint64_t{1} << axis;
}

std::optional<int64_t> Side::StrideOf(const Dims& strides) const {
  for (size_t i = 1; i < spanned_.size(); ++i) {
    if (strides[axes_[i]] != strides[axes_[i - 1]] * sizes_[i - 1]) {
      return std::nullopt;
    }
  }
  return spanned_.empty() ? 0 : strides[spanned_.front()];
}

int64_t Side::StartOfPiece(int64_t index, int64_t piece) const {
  return std::min(index * piece, count_) / unit_ * unit_;
}

int64_t Side::MoveTo(int64_t start, int64_t end, TileBox& box) const {
  if (axes_.empty()) return 1;
  int64_t rest = cut_ == 0 ? start : start / unit_;
  for (size_t i = cut_; i + 1 < axes_.size(); ++i) {
    box.starts[axes_[i]] = rest % sizes_[i];
    rest /= sizes_[i];
  }
  box.starts[axes_.back()] = rest;

  const int64_t axis = axes_[cut_];
  int64_t size = std::min(step_, sizes_[cut_] - box.starts[axis]);
  if (size * unit_ > end - start) size = (end - start) / unit_;
  box.sizes[axis] = size;
  return size * unit_;
}

Tiling::Tiling(const Kernel& kernel)
    : bytes_per_element(BytesPerElement(kernel)),
      columns(kernel, AxesIn(0, kernel.inner_rank), MostColumns(kernel)),
      rows(RowsOf(kernel, columns)),
      first{Dims(kernel.rank() + 1, 0), Dims(kernel.rank() + 1, 1)} {
  for (const Side* side : {&columns, &rows}) {
    for (const int64_t axis : side->spanned()) {
      first.sizes[axis] = kernel.sizes[axis];
    }
    side->MoveTo(0, side->count(), first);
  }
}

}  // namespace gemops::fuse
