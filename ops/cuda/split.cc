#include "gemops/ops/cuda/split.h"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "gemops/device/status_macros.h"
#include "gemops/ops/cuda/walker.h"

namespace gemops::cuda {
namespace {

// The axis to cut, or -1 if the plan is small enough.
int AxisToCut(const Loop& loop, int64_t max_reach) {
  for (int s = 0; s < kSlots; ++s) {
    if (loop.Reach(s) <= max_reach) continue;
    const Axis* farthest = std::ranges::max_element(
        loop, {}, [s](const Axis& a) { return (a.size - 1) * a.stride[s]; });
    return static_cast<int>(farthest - loop.begin());
  }
  return loop.Count() > kMaxCount ? loop.rank - 1 : -1;
}

}  // namespace

absl::Status LaunchInParts(
    const Plan& plan, int64_t max_reach,
    absl::FunctionRef<absl::Status(const Plan&)> launch) {
  const int cut = AxisToCut(plan.loop, max_reach);
  if (cut < 0) return launch(plan);

  // Cutting at a power of two keeps the second part aligned.
  const Axis& axis = plan.loop.axes[cut];
  const auto middle =
      static_cast<int64_t>(std::bit_floor<uint64_t>(axis.size - 1));
  for (const int64_t begin : {int64_t{0}, middle}) {
    Plan part = plan;
    part.loop.rank = 0;
    for (int i = 0; i < plan.loop.rank; ++i) {
      const int64_t size = begin == 0 ? middle : axis.size - middle;
      part.loop.Append(i == cut ? Axis{size, axis.stride} : plan.loop.axes[i]);
    }
    for (int s = 0; s < kSlots; ++s) {
      part.slots[s].data += begin * axis.stride[s];
    }
    GEMOPS_RETURN_IF_ERROR(LaunchInParts(part, max_reach, launch));
  }
  return absl::OkStatus();
}

bool IsAligned(const Plan& plan, int slot, const Loop& loop, int first,
               int64_t bytes) {
  int64_t bits = reinterpret_cast<intptr_t>(plan.slots[slot].data);
  for (int i = first; i < loop.rank; ++i) bits |= loop.axes[i].stride[slot];
  return (bits & (bytes - 1)) == 0;
}

Loop Coarsen(const Loop& loop, int64_t width) {
  Axis inner = loop.AxisOrUnit(0);
  inner.size /= width;
  for (int64_t& stride : inner.stride) stride *= width;
  Loop coarse;
  coarse.Append(inner);
  for (int i = 1; i < loop.rank; ++i) coarse.Append(loop.axes[i]);
  return coarse;
}

}  // namespace gemops::cuda
