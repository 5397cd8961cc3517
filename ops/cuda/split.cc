#include "gemops/ops/cuda/split.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <memory>

#include "gemops/device/status_macros.h"
#include "gemops/ops/cuda/walker.h"

namespace gemops::cuda {
namespace {

// The axis to cut, or -1 if the iteration is small enough.
int AxisToCut(const Iteration& iteration, int64_t max_span) {
  const Nest& loop = iteration.loop;
  for (int s = 0; s < iteration.slot_count(); ++s) {
    if (loop.Reach(s) - loop.ReachBack(s) <= max_span) continue;
    const NestAxis* farthest =
        std::ranges::max_element(loop, {}, [s](const NestAxis& axis) {
          return (axis.size - 1) * std::abs(axis.stride[s]);
        });
    return static_cast<int>(farthest - loop.begin());
  }
  return loop.Count() > kMaxCount ? loop.rank - 1 : -1;
}

[[gnu::noinline]] absl::Status LaunchInTwo(
    const Iteration& iteration, int cut, int64_t max_span,
    absl::FunctionRef<absl::Status(const Iteration&)> launch) {
  // Cutting at a power of two keeps the second part aligned.
  const NestAxis& axis = iteration.loop.axes[cut];
  const auto middle =
      static_cast<int64_t>(std::bit_floor<uint64_t>(axis.size - 1));
  for (const int64_t begin : {int64_t{0}, middle}) {
    // Not on the stack, since this recurses.
    const auto part = std::make_unique<Iteration>(iteration);
    part->loop.rank = 0;
    for (int i = 0; i < iteration.loop.rank; ++i) {
      const int64_t size = begin == 0 ? middle : axis.size - middle;
      part->loop.Append(i == cut ? NestAxis{size, axis.stride}
                                 : iteration.loop.axes[i]);
    }
    for (int s = 0; s < iteration.slot_count(); ++s) {
      part->slots[s].data += begin * axis.stride[s];
    }
    GEMOPS_RETURN_IF_ERROR(LaunchInParts(*part, max_span, launch));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status LaunchInParts(
    const Iteration& iteration, int64_t max_span,
    absl::FunctionRef<absl::Status(const Iteration&)> launch) {
  const int cut = AxisToCut(iteration, max_span);
  return cut < 0 ? launch(iteration)
                 : LaunchInTwo(iteration, cut, max_span, launch);
}

bool IsAligned(const Iteration& iteration, int slot, const Nest& loop,
               int first, int64_t bytes) {
  int64_t bits = reinterpret_cast<intptr_t>(iteration.slots[slot].data);
  for (int i = first; i < loop.rank; ++i) bits |= loop.axes[i].stride[slot];
  return (bits & (bytes - 1)) == 0;
}

Nest Coarsen(const Nest& loop, int64_t width) {
  NestAxis inner = loop.AxisOrUnit(0);
  inner.size /= width;
  for (int64_t& stride : inner.stride) stride *= width;
  Nest coarse;
  coarse.Append(inner);
  for (int i = 1; i < loop.rank; ++i) coarse.Append(loop.axes[i]);
  return coarse;
}

}  // namespace gemops::cuda
