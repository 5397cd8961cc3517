#include "gemops/ops/batch.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <mutex>

#include "gemops/device/status_macros.h"
#include "gemops/device/stream_internals.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/cpu/list.h"
#include "gemops/ops/cpu/tiler.h"
#include "gemops/ops/launch.h"

namespace gemops {
namespace {

class OneThread final : public Executor {
 public:
  void ParallelFor(int64_t tasks, RangeFunction run) override { run(0, tasks); }
};

// With one element, a slot counts as dense.
int64_t StrideOf(const Iteration& iteration, int s) {
  const Slot& slot = iteration.slots[s];
  if (iteration.loop.rank > 0) return iteration.loop.axes[0].stride[s];
  return slot.data != nullptr ? SizeOf(slot.dtype) : 0;
}

bool IsStrip(const Iteration& iteration) {
  bool dense = iteration.outputs == 1 && iteration.loop.rank <= 1 &&
               iteration.slot_count() <= kStripSlots;
  for (int s = 0; dense && s < iteration.slot_count(); ++s) {
    const int64_t stride = StrideOf(iteration, s);
    dense = stride == 0 || stride == SizeOf(iteration.slots[s].dtype);
  }
  return dense;
}

// A GPU's kernel for lists interprets its op, which keeps up with memory only
// on elements of 4 bytes or more. Past this length, that costs more than a
// launch.
bool IsFasterAlone(const Stream& stream, const Iteration& iteration) {
  constexpr int64_t kLongestNarrowStrip = int64_t{1} << 22;
  return !stream.device().is_cpu() && SizeOf(iteration.dtype) < 4 &&
         iteration.loop.Count() >= kLongestNarrowStrip;
}

Strip AsStrip(const Iteration& iteration) {
  Strip strip = {iteration.loop.Count(), {}, {}};
  for (int s = 0; s < iteration.slot_count(); ++s) {
    const Slot& slot = iteration.slots[s];
    if (slot.data != nullptr) {
      strip.slots[s].data = slot.data;
    } else {
      strip.slots[s].immediate = slot.immediate;
    }
  }
  std::ranges::copy(iteration.parameters, strip.parameters);
  return strip;
}

// Points an iteration of the strip's group at its elements [begin, end).
void Aim(const Strip& strip, int64_t begin, int64_t end, Iteration& iteration) {
  for (int s = 0; s < iteration.slot_count(); ++s) {
    Slot& slot = iteration.slots[s];
    if (slot.data != nullptr) {
      slot.data =
          strip.slots[s].data + begin * iteration.loop.axes[0].stride[s];
    } else {
      slot.immediate = strip.slots[s].immediate;
    }
  }
  std::ranges::copy(strip.parameters, iteration.parameters);
  iteration.loop.axes[0].size = end - begin;
  iteration.loop.rank = end - begin > 1 ? 1 : 0;
}

}  // namespace

bool Batch::Group::Takes(const OpKernel& other,
                         const Iteration& iteration) const {
  bool alike = other.cpu == kernel.cpu && other.index == kernel.index &&
               iteration.dtype == first.dtype;
  for (int s = 0; alike && s < first.slot_count(); ++s) {
    const Slot& a = first.slots[s];
    const Slot& b = iteration.slots[s];
    alike = a.role == b.role && a.dtype == b.dtype && a.read_as == b.read_as &&
            StrideOf(first, s) == StrideOf(iteration, s);
  }
  return alike;
}

absl::Status Batch::Add(const OpKernel& kernel, const Stream& stream,
                        const Iteration& iteration,
                        absl::Span<const View* const> views) {
  if (stream.device() != stream_.device() ||
      stream.native_stream() != stream_.native_stream()) {
    return absl::InvalidArgumentError("the call is not on the list's stream");
  }
  for (int s = 0; s < iteration.slot_count(); ++s) {
    const bool written = s < iteration.outputs;
    // In place, the output stands for the input too.
    if (views[s] == nullptr ||
        (!written && views[s]->data() == views[kResultSlot]->data())) {
      continue;
    }
    footprint_.Add(*views[s], written);
  }

  if (StreamInternals::only_checks(stream)) {
    ++checked_calls_;
    return absl::OkStatus();
  }
  if (!IsStrip(iteration) || IsFasterAlone(stream, iteration)) {
    singles_.emplace_back(kernel, iteration);
    return absl::OkStatus();
  }
  const auto found = std::ranges::find_if(
      groups_, [&](const Group& g) { return g.Takes(kernel, iteration); });
  Group& group =
      found != groups_.end() ? *found : groups_.emplace_back(kernel, iteration);
  if (group.strips.empty()) {
    group.first.loop.axes[0].stride = {};
    for (int s = 0; s < iteration.slot_count(); ++s) {
      group.first.loop.axes[0].stride[s] = StrideOf(iteration, s);
    }
  }
  group.strips.push_back(AsStrip(iteration));
  return absl::OkStatus();
}

absl::Status Batch::Run() {
  if (footprint_.HasConflict()) {
    return OverlapError("an output", "another call's argument");
  }
  for (const auto& offer : offers_) GEMOPS_RETURN_IF_ERROR(offer());
  for (const Group& single : singles_) {
    GEMOPS_RETURN_IF_ERROR(Launch(single.kernel, stream_, single.first));
  }
  for (const Group& group : groups_) GEMOPS_RETURN_IF_ERROR(Run(group));
  return absl::OkStatus();
}

absl::Status Batch::Run(const Group& group) const {
  const auto& [kernel, first, strips] = group;
  if (strips.size() == 1) return Launch(kernel, stream_, first);
  if (stream_.device().is_cpu()) return RunOnThreads(group);
  const Compiled* loops = kernel.accelerator(kernel.index);
  if (loops != nullptr && loops->engine->run_strips != nullptr) {
    absl::Status status =
        loops->engine->run_strips(*loops, stream_, first, strips);
    if (!absl::IsUnimplemented(status)) return status;
  }
  const auto each = std::make_unique<Iteration>(first);
  for (const Strip& strip : strips) {
    Aim(strip, 0, strip.count, *each);
    GEMOPS_RETURN_IF_ERROR(Launch(kernel, stream_, *each));
  }
  return absl::OkStatus();
}

absl::Status Batch::RunOnThreads(const Group& group) const {
  OneThread one_thread;
  GEMOPS_DECLARE_OR_RETURN(
      serial, Stream::Create(Device::Cpu(), {.executor = &one_thread}));
  std::mutex mutex;
  absl::Status outcome;
  cpu::ShareList(
      stream_.executor(), group.strips.size(),
      [&](size_t i) { return group.strips[i].count; },
      cpu::BytesPerElement(group.first),
      [&](cpu::ListShare share) {
        const auto part = std::make_unique<Iteration>(group.first);
        while (const auto piece = share.Next()) {
          Aim(group.strips[piece->index], piece->begin, piece->end, *part);
          const absl::Status status = Launch(group.kernel, serial, *part);
          if (status.ok()) continue;
          const std::lock_guard lock(mutex);
          outcome.Update(status);
        }
      });
  return outcome;
}

}  // namespace gemops
