// The work of the gather engine, and its arithmetic. Free of Abseil, for nvcc.
//
// Every op is one loop over a dense operand: the result of a gather, or the
// source of a scatter. Each of its elements has an index, which is scaled and
// added to that element's base address in the table.

#ifndef GEMOPS_ENGINES_GATHER_WORK_H_
#define GEMOPS_ENGINES_GATHER_WORK_H_

#include <cstdint>
#include <limits>

#include "gemops/device/lanes.h"
#include "gemops/engines/gather/bounds.h"
#include "gemops/index/combine.h"
#include "gemops/ops/iteration.h"

namespace gemops::index {

inline constexpr int kDenseSlot =
    0;  // An immediate, if the source is a number.
// The table's addresses for an index of 0.
inline constexpr int kTableSlot = 1;
inline constexpr int kIndexSlot = 2;
inline constexpr int kGatherSlots = 3;

struct GatherWork {
  Iteration iteration;
  Bounds bounds;
  // Whether `bounds` spans several dims, and so perhaps gaps between elements.
  bool is_joined = false;
};

struct ScatterRules {
  Combine combine = Combine::kReplace;
  bool includes_self = true;
  // Whether writes to the same element may be applied in any order.
  bool may_race = false;
  // The factor for each term of a sum, in the type that the terms are computed
  // in.
  Immediate scale = {};
  int64_t skipped = -1;  // A position that is never written.
};

// A scatter. Bools are given as uint8.
struct Update : GatherWork {
  ScatterRules rules;
};

// Combines several index tensors into one, in slot 0. Each result is `origin`
// plus the sum of each index's position times its stride, or -1 if any index is
// out of range.
struct Joining {
  Iteration iteration;
  Bounds bounds[kMaxSlots];
  int64_t origin;
};

// The identity element of any Combine but kReplace.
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

// Combines the next write with the total so far. For kMax and kMin, the earlier
// value wins a tie.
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

#endif  // GEMOPS_ENGINES_GATHER_WORK_H_
