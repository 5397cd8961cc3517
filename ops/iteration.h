// A kernel's work, after validation: operands, and a nest of loops over them.
//
// Every engine takes this one description, on every back end. It is plain data,
// free of Abseil and Highway, so that nvcc can read it.

#ifndef GEMOPS_OPS_ITERATION_H_
#define GEMOPS_OPS_ITERATION_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "gemops/device/dtype.h"
#include "gemops/ops/loop.h"

namespace gemops {

inline constexpr int kMaxSlots = 8;
inline constexpr int kMaxParameters = 3;

using Offsets = std::array<int64_t, kMaxSlots>;
using NestAxis = AxisOf<kMaxSlots>;
using Nest = LoopOf<kMaxSlots>;

// The slots of a copy, or of any op with one output.
inline constexpr int kResultSlot = 0;
inline constexpr int kSourceSlot = 1;

// The slots of a reduction, which may leave either output unused.
inline constexpr int kValuesSlot = 0;
inline constexpr int kIndicesSlot = 1;
inline constexpr int kReduceInputSlot = 2;
inline constexpr int kReduceSlots = 3;

// One number, held in the iteration itself.
struct Immediate {
  alignas(8) std::byte bytes[8];
};

struct Slot {
  enum class Role : uint8_t { kUnused, kInput, kImmediate, kOutput };

  Role role = Role::kUnused;
  // The type in memory, or of the immediate.
  DType dtype = DType::kBool;
  // What an input converts to before use: Iteration::dtype, or float32 for a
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

struct Iteration {
  int slot_count() const { return outputs + inputs; }

  // The kernel computes in this type. A pointwise result is rounded to it, and
  // only then converted to its output's.
  DType dtype = DType::kBool;

  // The slots are the outputs, and then the inputs.
  int outputs = 1;
  int inputs = 1;
  Slot slots[kMaxSlots];

  // Numbers that are the same for every element, such as add's alpha. They have
  // the type that `dtype` is computed as.
  int parameter_count = 0;
  Immediate parameters[kMaxParameters] = {};

  // One iteration for each output element, of which there is at least one. A
  // stride may be negative.
  Nest loop;

  // For a reduction, the elements that each output folds, perhaps none. An
  // index is an iteration number of this loop.
  bool reduces = false;
  Finish finish = Finish::kTotal;
  Nest reduced;
};

inline constexpr int kStripSlots = 4;

// What differs among iterations with one output that are otherwise alike, and
// in which each slot is dense or stays put.
struct Strip {
  int64_t count;
  union {
    std::byte* data;
    Immediate immediate;
  } slots[kStripSlots];
  Immediate parameters[kMaxParameters];
};

// How far apart a stride puts elements, for comparing. 0 counts as the
// farthest, since a repeated element is best walked outermost.
constexpr uint64_t Spacing(int64_t stride) {
  const auto bits = static_cast<uint64_t>(stride);
  return (stride < 0 ? -bits : bits) - 1;
}

}  // namespace gemops

#endif  // GEMOPS_OPS_ITERATION_H_
