// A kernel's work, as an outside vendor is given it: up to three operands, and
// a nest of loops over them. It is plain data that needs no other dependency.

#ifndef GEMOPS_DEVICE_PLAN_H_
#define GEMOPS_DEVICE_PLAN_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "gemops/device/dtype.h"
#include "gemops/device/loop.h"  // IWYU pragma: export

namespace gemops {

// A plan's operands, by position.
inline constexpr int kOutSlot = 0;
inline constexpr int kFirstSlot = 1;   // The first or only input.
inline constexpr int kSecondSlot = 2;  // A second input, or the indices.
inline constexpr int kSlots = 3;

using SlotBytes = std::array<int64_t, kSlots>;

// In a plan, no stride is negative.
using Axis = AxisOf<kSlots>;
using Loop = LoopOf<kSlots>;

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
