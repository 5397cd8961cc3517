// A nest of loops that moves several operands, or slots, through memory.

#ifndef GEMOPS_OPS_LOOP_H_
#define GEMOPS_OPS_LOOP_H_

#include <array>
#include <cstddef>
#include <cstdint>

namespace gemops {

inline constexpr int kMaxRank = 64;

// One loop. `stride` is in bytes, for each slot.
template <size_t kSlotCount>
struct AxisOf {
  int64_t size;
  std::array<int64_t, kSlotCount> stride;
};

// A nest of loops, innermost first. With no axes it runs once.
template <size_t kSlotCount>
struct LoopOf {
  using Axis = AxisOf<kSlotCount>;

  int rank = 0;
  Axis axes[kMaxRank];

  const Axis* begin() const { return axes; }
  const Axis* end() const { return axes + rank; }

  // Axis `i`, or one that runs once if there are not that many.
  static constexpr Axis kUnit = {1, {}};
  const Axis& AxisOrUnit(int i) const { return i < rank ? axes[i] : kUnit; }

  // The number of iterations.
  int64_t Count() const {
    int64_t count = 1;
    for (const Axis& axis : *this) count *= axis.size;
    return count;
  }

  // Each slot's byte offset at iteration `index`.
  std::array<int64_t, kSlotCount> OffsetsAt(int64_t index) const {
    std::array<int64_t, kSlotCount> offsets = {};
    for (int i = 0; index != 0; ++i) {
      const int64_t position = index % axes[i].size;
      index /= axes[i].size;
      for (size_t s = 0; s < kSlotCount; ++s) {
        offsets[s] += position * axes[i].stride[s];
      }
    }
    return offsets;
  }

  // The greatest and the least byte offset of a slot's elements.
  int64_t Reach(int slot) const {
    int64_t reach = 0;
    for (const Axis& axis : *this) {
      if (axis.stride[slot] > 0) reach += (axis.size - 1) * axis.stride[slot];
    }
    return reach;
  }
  int64_t ReachBack(int slot) const {
    int64_t reach = 0;
    for (const Axis& axis : *this) {
      if (axis.stride[slot] < 0) reach += (axis.size - 1) * axis.stride[slot];
    }
    return reach;
  }

  // Adds an outer axis. It is dropped if it runs once, and merged into the
  // previous one if it continues that in every slot.
  void Append(const Axis& axis) {
    if (axis.size == 1) return;
    bool continues = rank > 0;
    for (size_t s = 0; continues && s < kSlotCount; ++s) {
      const Axis& inner = axes[rank - 1];
      continues = static_cast<uint64_t>(axis.stride[s]) ==
                  static_cast<uint64_t>(inner.stride[s]) * inner.size;
    }
    if (continues) {
      axes[rank - 1].size *= axis.size;
    } else {
      axes[rank++] = axis;
    }
  }
};

}  // namespace gemops

#endif  // GEMOPS_OPS_LOOP_H_
