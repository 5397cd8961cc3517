// The work of this family's engines, and its arithmetic. Free of Abseil, for
// nvcc.
//
// Every op comes down to one loop over a dense side, the result or the source.
// Each of its elements has an index, which finishes an address in a table.

#ifndef GEMOPS_ENGINES_GATHER_LOOKUP_H_
#define GEMOPS_ENGINES_GATHER_LOOKUP_H_

#include <cstdint>
#include <limits>

#include "gemops/device/lanes.h"
#include "gemops/engines/gather/bounds.h"
#include "gemops/index/combine.h"
#include "gemops/ops/iteration.h"

namespace gemops::index {

inline constexpr int kDenseSlot =
    0;  // An immediate, if the source is a number.
inline constexpr int kTableSlot = 1;  // Its addresses for an index of 0.
inline constexpr int kIndexSlot = 2;
inline constexpr int kLookupSlots = 3;

struct Lookup {
  Iteration iteration;
  Bounds bounds;
};

struct Rules {
  Combine combine = Combine::kReplace;
  bool includes_self = true;
  // Whether the order of the writes is free.
  bool may_race = false;
  // What a sum's terms are multiplied by, as the type that they are computed
  // in.
  Immediate scale = {};
  int64_t skipped = -1;  // A position that is never written.
};

// Bools are given as uint8.
struct Update : Lookup {
  Rules rules;
};

// Several indices become one, in slot 0: the sum of `origin` and of each one's
// position times its stride, or -1 if any is out of range.
struct Joining {
  Iteration iteration;
  Bounds bounds[kMaxSlots];
  int64_t origin;
};

// For any Combine but kReplace.
template <class L>
GEMOPS_LANES L IdentityOf(Combine combine) {
  using Limits = std::numeric_limits<L>;
  if (combine == Combine::kMax) {
    return Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  }
  if (combine == Combine::kMin) {
    return Limits::has_infinity ? Limits::infinity() : Limits::max();
  }
  return combine == Combine::kProduct ? 1 : 0;
}

// The earlier of two extremes wins a tie.
template <class L>
GEMOPS_LANES L Combined(Combine combine, L total, L next) {
  switch (combine) {
    case Combine::kReplace:
      return next;
    case Combine::kProduct:
      return lanes::Mul(total, next);
    case Combine::kMax:
      return total < next || lanes::IsNaN(next) ? next : total;
    case Combine::kMin:
      return next < total || lanes::IsNaN(next) ? next : total;
    default:
      return lanes::Add(total, next);
  }
}

template <class L>
GEMOPS_LANES L MeanOf(L sum, int64_t count) {
  if constexpr (lanes::FloatLanes<L>) {
    return sum / static_cast<L>(count);
  } else {
    return static_cast<L>(sum / count - (sum % count < 0));
  }
}

}  // namespace gemops::index

#endif  // GEMOPS_ENGINES_GATHER_LOOKUP_H_
