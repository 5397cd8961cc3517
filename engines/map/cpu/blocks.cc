#include "gemops/engines/map/cpu/blocks.h"

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include "gemops/engines/map/cpu/feed.h"
#include "gemops/ops/cpu/tiler.h"
#include "gemops/ops/cpu/workspace.h"

namespace gemops::cpu {
namespace {

// The most elements in a block. That many 8-byte elements fill half a Stage,
// which leaves the other half for conversions.
constexpr int64_t kLargestBlock = kStageBytes / 2 / sizeof(double);

class Blocks {
 public:
  explicit Blocks(const Iteration& iteration) : iteration_(iteration) {
    const NestAxis* axis = iteration.loop.begin();
    const NestAxis* const end = iteration.loop.end();
    for (std::vector<int64_t>& offsets : offsets_) offsets = {0};
    for (; axis != end && size_ * axis->size <= kLargestBlock; ++axis) {
      Widen(*axis);
    }
    for (; axis != end; ++axis) outer_.Append(*axis);
  }

  const Nest& outer() const { return outer_; }

  bool Run(const MapLoops& loops, const Offsets& at) const {
    const Borrowed<std::array<Stage, kMaxSlots>> stages;
    MapTile tile = {.iteration = &iteration_,
                    .step = nullptr,
                    .extent = {1, size_},
                    .prefetch_bytes = kPrefetchBytes,
                    .streaming = false,
                    .in_place = IsInPlace(iteration_),
                    .slots = {}};
    for (int s = 0; s < iteration_.slot_count(); ++s) {
      const Slot& slot = iteration_.slots[s];
      if (slot.role == Slot::Role::kImmediate) {
        tile.slots[s] = ImmediateRows(iteration_, slot);
      } else if (slot.read_as != iteration_.dtype && s >= iteration_.outputs) {
        Cast(slot.data, slot.dtype, (*stages)[s].bytes, slot.read_as, 1);
        tile.slots[s] = {(*stages)[s].bytes, 0, RepeatedForm(iteration_, slot),
                         0};
      } else if (IsStaged(s)) {
        tile.slots[s].data = (*stages)[s].bytes;
        if (s >= iteration_.outputs) Move<true>(s, at, tile.slots[s].data);
      } else {
        tile.slots[s].data = slot.data + at[s];
      }
    }
    const bool ok = RunLoop(loops, tile);
    for (int s = 0; s < iteration_.outputs; ++s) {
      if (IsStaged(s)) Move<false>(s, at, tile.slots[s].data);
    }
    return ok;
  }

 private:
  void Widen(const NestAxis& axis) {
    for (int s = 0; s < iteration_.slot_count(); ++s) {
      scattered_[s] |=
          axis.stride[s] != size_ * SizeOf(iteration_.slots[s].dtype);
      for (int64_t i = 0; i < size_ * (axis.size - 1); ++i) {
        offsets_[s].push_back(offsets_[s][i] + axis.stride[s]);
      }
    }
    size_ *= axis.size;
  }

  bool IsStaged(int s) const {
    return scattered_[s] || iteration_.slots[s].dtype != iteration_.dtype;
  }

  // With kFills, gathers slot `s` into its staging buffer. Otherwise scatters
  // the buffer to the slot. Either converts the dtype if need be.
  template <bool kFills>
  void Move(int s, const Offsets& at, std::byte* stage) const {
    const Slot& slot = iteration_.slots[s];
    const bool converts = slot.dtype != iteration_.dtype;
    std::byte* const raw = converts ? stage + kStageBytes / 2 : stage;
    if (converts && !kFills) {
      Cast(stage, iteration_.dtype, raw, slot.dtype, size_);
    }
    VisitDType(slot.dtype, [&, size = size_]<class T>(T) {
      std::byte* const data = slot.data + at[s];
      const int64_t* const offsets = offsets_[s].data();
#pragma GCC unroll 4
      for (int64_t i = 0; i < size; ++i) {
        std::byte* const own = raw + i * sizeof(T);
        std::memcpy(kFills ? own : data + offsets[i],
                    kFills ? data + offsets[i] : own, sizeof(T));
      }
    });
    if (converts && kFills) {
      Cast(raw, slot.dtype, stage, iteration_.dtype, size_);
    }
  }

  const Iteration& iteration_;
  int64_t size_ = 1;
  std::array<std::vector<int64_t>, kMaxSlots> offsets_;
  std::array<bool, kMaxSlots> scattered_ = {};
  Nest outer_;
};

}  // namespace

bool HasOnlyShortAxes(const Nest& loop) {
  return loop.rank > 2 && loop.Count() >= kLargestBlock &&
         loop.axes[0].size * loop.axes[LongestAxis(loop, 1)].size < kSmallPlane;
}

bool MapInBlocks(const MapLoops& loops, Executor& executor,
                 const Iteration& iteration) {
  const Blocks blocks(iteration);
  const double bytes =
      static_cast<double>(iteration.loop.Count()) *
      static_cast<double>(BytesPerElement(iteration) +
                          ArithmeticBytes(loops, iteration.dtype) +
                          kStagingBytes);
  std::atomic<bool> ok = true;
  ParallelForBytes(
      executor, blocks.outer().Count(), bytes, [&](int64_t block, int64_t end) {
        for (; block < end; ++block) {
          if (!blocks.Run(loops, blocks.outer().OffsetsAt(block))) {
            ok = false;
          }
        }
      });
  return ok;
}

}  // namespace gemops::cpu
