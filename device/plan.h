// A kernel's work, after validation: operands and a nest of loops over them.
//
// Every kernel on every back end takes this one description. It is plain data
// that CUDA sources and outside vendors can read without any other dependency.

#ifndef GEMOPS_DEVICE_PLAN_H_
#define GEMOPS_DEVICE_PLAN_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "gemops/device/dtype.h"

namespace gemops {

inline constexpr int kMaxRank = 64;

// A plan's operands, by position.
inline constexpr int kOutSlot = 0;
inline constexpr int kFirstSlot = 1;   // The first or only input.
inline constexpr int kSecondSlot = 2;  // A second input, or the indices.
inline constexpr int kSlots = 3;

using SlotBytes = std::array<int64_t, kSlots>;

// One loop. `stride` is in bytes, for each slot; it is never negative.
struct Axis {
  int64_t size;
  SlotBytes stride;
};

// A nest of loops, innermost first. With no axes it runs once.
struct Loop {
  int rank = 0;
  Axis axes[kMaxRank];

  const Axis* begin() const { return axes; }
  const Axis* end() const { return axes + rank; }

  // Axis `i`, or one that runs once if there are not that many.
  Axis AxisOrUnit(int i) const { return i < rank ? axes[i] : Axis{1, {}}; }

  // The number of iterations.
  int64_t Count() const {
    int64_t count = 1;
    for (const Axis& axis : *this) count *= axis.size;
    return count;
  }

  // Each slot's byte offset at iteration `index`.
  SlotBytes OffsetsAt(int64_t index) const {
    SlotBytes offsets = {};
    for (int i = 0; index != 0; ++i) {
      const int64_t position = index % axes[i].size;
      index /= axes[i].size;
      for (int s = 0; s < kSlots; ++s) {
        offsets[s] += position * axes[i].stride[s];
      }
    }
    return offsets;
  }

  // The byte offset of a slot's last element.
  int64_t Reach(int slot) const {
    int64_t reach = 0;
    for (const Axis& axis : *this) reach += (axis.size - 1) * axis.stride[slot];
    return reach;
  }

  // Adds an outer axis. It is dropped if it runs once, and merged into the
  // previous one if it continues that in every slot.
  void Append(const Axis& axis) {
    if (axis.size == 1) return;
    bool continues = rank > 0;
    for (int s = 0; continues && s < kSlots; ++s) {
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

// One number, held in the plan itself.
struct Immediate {
  alignas(8) std::byte bytes[8];
};

struct Slot {
  enum class Role : uint8_t { kUnused, kInput, kImmediate, kOutput };

  Role role = Role::kUnused;
  // The type in memory, or of the immediate.
  DType dtype = DType::kBool;
  // What an input converts to before use: Plan::dtype, or float32 for a
  // one-element operand that must not be rounded to a 16-bit float. An
  // immediate has this type already.
  DType read_as = DType::kBool;
  std::byte* data = nullptr;
  Immediate immediate = {};
};

// What a reduction makes of its total.
enum class Finish : uint8_t {
  kTotal,
  kMean,  // total / count
  kAny,   // total != 0
  kAll,   // total == count
};

struct Plan {
  // The kernel computes in this type. A pointwise result is rounded to it, and
  // only then converted to the output's.
  DType dtype = DType::kBool;
  std::array<Slot, kSlots> slots;

  // One iteration for each output element, of which there is at least one.
  Loop loop;

  // For a reduction, the elements that each output folds, perhaps none. An
  // index is an iteration number of this loop.
  Loop reduced;
  Finish finish = Finish::kTotal;

  // For a pointwise kernel that takes one: an immediate, such as add's alpha.
  // It has the plan's dtype, but float32 if the kernel's name ends in "_wide".
  Slot parameter;
};

}  // namespace gemops

#endif  // GEMOPS_DEVICE_PLAN_H_
