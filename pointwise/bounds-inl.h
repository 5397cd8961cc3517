// Ops that keep an operand within bounds.

#include "gemops/ops/math/numbers-inl.h"

// NaN if any is, and `high` if the bounds cross.
template <class V>
GEMOPS_LANES V Within(V a, V low, V high) {
  if constexpr (FloatLanes<V>) {
    a = IfThenElse(IsNaN(low), low, IfThenElse(IsNaN(high), high, a));
  }
  return AtMost(AtLeast(a, low), high);
}

GEMOPS_STEP(Between, "clamp", (a, min, max), {}) { return Within(a, min, max); }

// The bounds are not NaN.
GEMOPS_STEP(BetweenNumbers, "clamp_numbers", (a, min, max),
            {.dtypes = kNumberDTypes, .parameters = 2, .keeps_dtype = true}) {
  return AtMost(AtLeast(a, min), max);
}

GEMOPS_MAP(Fmax, "fmax", (a, b), {}) {
  return IfThenElse(Eq(a, a), AtLeast(a, b), b);
}

GEMOPS_MAP(Fmin, "fmin", (a, b), {}) {
  return IfThenElse(Eq(a, a), AtMost(a, b), b);
}
