#include "gemops/index/locate.h"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/engines/gather/cpu/tiles.h"
#include "gemops/engines/gather/engine.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/iterate.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/overlap.h"

namespace gemops::index {
namespace {

int64_t BytesAlong(const View& view, DimSpan sizes, int64_t dim) {
  return sizes[dim] == 1
             ? 0
             : BroadcastStride(view, sizes, dim) * SizeOf(view.dtype());
}

// Makes `joined` the offset of each place from the lowest, in elements.
absl::Status Join(const Stream& stream, const View& table,
                  const Selection& selection, Tensor& joined,
                  GatherWork& work) {
  Dims sizes(selection.sizes.size(), 1);
  for (const Selection::Key& key : selection.keys) {
    for (int64_t dim = 0; dim < std::ssize(sizes); ++dim) {
      if (BytesAlong(key.index, selection.sizes, dim) == 0) continue;
      sizes[dim] = selection.sizes[dim];
    }
  }
  GEMOPS_DECLARE_OR_RETURN(offsets,
                           Tensor::Empty(stream, DType::kInt64, sizes));
  joined = std::move(offsets);

  const int64_t element = SizeOf(table.dtype());
  Joining joining;
  joining.origin = 0;
  joining.iteration.inputs = static_cast<int>(selection.keys.size());
  SetOutput(joined, joining.iteration.slots[0]);
  absl::InlinedVector<const View*, kMaxSlots> views = {&joined};
  int64_t span = 1;
  for (const Selection::Key& key : selection.keys) {
    Bounds& bounds = joining.bounds[views.size()];
    bounds = selection.BoundsOf(table, key);
    bounds.stride /= element;
    const int64_t reach = (bounds.size - 1) * bounds.stride;
    joining.origin += std::max<int64_t>(-reach, 0);
    span += std::abs(reach);
    SetInput(key.index, joining.iteration.slots[views.size()]);
    views.push_back(&key.index);
  }
  for (int64_t dim = std::ssize(sizes) - 1; dim >= 0; --dim) {
    NestAxis axis = {sizes[dim], {}};
    for (size_t s = 0; s < views.size(); ++s) {
      axis.stride[s] = BytesAlong(*views[s], sizes, dim);
    }
    joining.iteration.loop.Append(axis);
  }
  work.bounds = {span, element};
  work.is_joined = true;
  work.iteration.slots[kTableSlot].data -= joining.origin * element;
  return EngineFor(stream)->join(stream, joining);
}

}  // namespace

absl::Status CheckRange(const Stream& stream, const View& index,
                        Bounds bounds) {
  const std::optional<int64_t> bad = FindBad(stream.executor(), index, bounds);
  if (!bad) return absl::OkStatus();
  return absl::OutOfRangeError(absl::StrCat(
      "index ", *bad, " is out of range for a dim of size ", bounds.size));
}

absl::Status CheckRange(const Stream& stream, const View& table,
                        const Selection& selection, bool reads) {
  for (const Selection::Key& key : selection.keys) {
    if (key.index.numel() == 0) return absl::OkStatus();
  }
  for (const Selection::Key& key : selection.keys) {
    const Bounds bounds = selection.BoundsOf(table, key);
    if (reads) {
      GEMOPS_RETURN_IF_ERROR(CheckRange(stream, key.index, bounds));
    } else if (bounds.size == 0) {
      return absl::OutOfRangeError(
          "any index is out of range for a dim of size 0");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckApart(const View& out, const Selection& selection) {
  for (const Selection::Key& key : selection.keys) {
    if (Overlaps(out, key.index)) return OverlapError("out", "index");
  }
  return absl::OkStatus();
}

absl::Status Locate(const Stream& stream, const View& table,
                    const Selection& selection, const View* dense,
                    DimSpan order, Tensor& joined, GatherWork& work) {
  Iteration& iteration = work.iteration;
  iteration.dtype = table.dtype();
  iteration.inputs = kGatherSlots - 1;
  if (dense != nullptr) SetInput(*dense, iteration.slots[kDenseSlot]);
  SetInput(table, iteration.slots[kTableSlot]);
  const View* index = &selection.keys.front().index;
  work.bounds = selection.BoundsOf(table, selection.keys.front());
  if (selection.keys.size() > 1) {
    GEMOPS_RETURN_IF_ERROR(Join(stream, table, selection, joined, work));
    index = &joined;
  }
  SetInput(*index, iteration.slots[kIndexSlot]);

  const DimSpan sizes = selection.sizes;
  for (const int64_t dim : order) {
    const auto walked = static_cast<int>(selection.table_dims[dim]);
    iteration.loop.Append(
        {sizes[dim],
         {dense != nullptr ? BytesAlong(*dense, sizes, dim) : 0,
          walked >= 0 ? ByteStride(table, walked) : 0,
          BytesAlong(*index, sizes, dim)}});
  }
  return absl::OkStatus();
}

}  // namespace gemops::index
