#include "gemops/ops/iterate.h"

#include <cstddef>
#include <cstdint>
#include <utility>

#include "gemops/device/dtype_set.h"
#include "gemops/ops/layout.h"

namespace gemops {
namespace {

// Makes one run over every view, if all are row-major and none is broadcast.
// Most calls are such, and a small one would notice the general way's cost.
bool IterateOneRun(absl::Span<const View* const> views, Nest& loop) {
  NestAxis& run = loop.axes[0];
  run.size = views[0]->numel();
  run.stride = {};
  for (size_t s = 0; s < views.size(); ++s) {
    if (views[s] == nullptr) continue;
    if (!views[s]->is_row_major() || views[s]->numel() != run.size) {
      return false;
    }
    run.stride[s] = SizeOf(views[s]->dtype());
  }
  loop.rank = run.size > 1 ? 1 : 0;
  return true;
}

[[gnu::noinline]] void IterateNest(absl::Span<const View* const> views,
                                   Iteration& iteration) {
  const DimSpan sizes = views[0]->sizes();
  for (int64_t dim = std::ssize(sizes) - 1; dim >= 0; --dim) {
    if (sizes[dim] == 1) continue;
    NestAxis axis = {sizes[dim], {}};
    for (size_t s = 0; s < views.size(); ++s) {
      if (views[s] == nullptr) continue;
      axis.stride[s] =
          BroadcastStride(*views[s], sizes, dim) * SizeOf(views[s]->dtype());
    }
    iteration.loop.Append(axis);
  }
  SortNest(iteration, iteration.loop, kResultSlot);
}

[[gnu::cold]] void Reverse(Iteration& iteration, NestAxis& axis) {
  for (int s = 0; s < iteration.slot_count(); ++s) {
    iteration.slots[s].data += (axis.size - 1) * axis.stride[s];
    axis.stride[s] = -axis.stride[s];
  }
}

}  // namespace

void SetInput(const View& view, Slot& slot) {
  slot.role = Slot::Role::kInput;
  slot.dtype = slot.read_as = view.dtype();
  slot.data = static_cast<std::byte*>(const_cast<void*>(view.data()));
}

void SetOutput(const MutableView& view, Slot& slot) {
  SetInput(view, slot);
  slot.role = Slot::Role::kOutput;
}

void IterateElementwise(absl::Span<const View* const> views,
                        Iteration& iteration) {
  if (!IterateOneRun(views, iteration.loop)) IterateNest(views, iteration);
}

Iteration IterateCopy(const View& source, const MutableView& destination) {
  Iteration copy;
  copy.dtype = source.dtype();
  SetOutput(destination, copy.slots[kResultSlot]);
  SetInput(source, copy.slots[kSourceSlot]);
  IterateElementwise({&destination, &source}, copy);
  return copy;
}

void MoveBitsIfNothingConverts(Iteration& iteration, int conditions) {
  const auto is_condition = [&](int s) {
    return iteration.slots[s].role == Slot::Role::kInput &&
           s < iteration.outputs + conditions;
  };
  for (int s = 0; s < iteration.slot_count(); ++s) {
    if (!is_condition(s) && iteration.slots[s].dtype != iteration.dtype) return;
  }
  iteration.dtype = BitsDType(iteration.dtype);
  for (int s = 0; s < iteration.slot_count(); ++s) {
    iteration.slots[s].read_as = iteration.dtype;
    if (!is_condition(s)) iteration.slots[s].dtype = iteration.dtype;
  }
}

void SortNest(Iteration& iteration, Nest& nest, int slot) {
  NestAxis* const axes = nest.axes;
  for (int i = 0; i < nest.rank; ++i) {
    if (axes[i].stride[slot] < 0) Reverse(iteration, axes[i]);
  }
  if (nest.rank < 2) return;
  const auto key = [&](int i) { return Spacing(axes[i].stride[slot]); };
  for (int i = 1; i < nest.rank; ++i) {
    for (int j = i; j > 0 && key(j) < key(j - 1); --j) {
      std::swap(axes[j], axes[j - 1]);
    }
  }
  const int rank = std::exchange(nest.rank, 0);
  for (int i = 0; i < rank; ++i) nest.Append(NestAxis(axes[i]));
}

int TransposedAxis(const Iteration& iteration) {
  const NestAxis* axes = iteration.loop.axes;
  if (iteration.loop.rank < 2) return 0;
  for (int s = iteration.outputs; s < iteration.slot_count(); ++s) {
    if (axes[0].stride[s] == 0) continue;
    int closest = 0;
    for (int i = 1; i < iteration.loop.rank; ++i) {
      if (Spacing(axes[i].stride[s]) < Spacing(axes[closest].stride[s])) {
        closest = i;
      }
    }
    if (closest != 0) return closest;
  }
  return 0;
}

}  // namespace gemops
