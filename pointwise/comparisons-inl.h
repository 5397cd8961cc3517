// Ops that test their operands, and give bools.

#include "gemops/ops/math/numbers-inl.h"

// Masks are made from ids and positions as well as from activations.
constexpr MapRules kCompares = {
    .tuned = {kModelDTypes.bits |
              DTypeSet::Of({DType::kInt32, DType::kInt64}).bits},
    .tests = true};
constexpr MapRules kClassifies = {.tests = true, .keeps_dtype = true};

// clang-format off
GEMOPS_MAP(Eq, "eq", (a, b), kCompares) { return OneIf<V>(Eq(a, b)); }
GEMOPS_MAP(Ne, "ne", (a, b), kCompares) { return OneIf<V>(Not(Eq(a, b))); }
GEMOPS_MAP(Lt, "lt", (a, b), kCompares) { return OneIf<V>(Lt(a, b)); }
GEMOPS_MAP(Le, "le", (a, b), kCompares) { return OneIf<V>(Le(a, b)); }
GEMOPS_MAP(Gt, "gt", (a, b), kCompares) { return OneIf<V>(Lt(b, a)); }
GEMOPS_MAP(Ge, "ge", (a, b), kCompares) { return OneIf<V>(Le(b, a)); }
// clang-format on

GEMOPS_MAP(Isnan, "isnan", (a), kClassifies) { return OneIf<V>(Not(Eq(a, a))); }

// 1 where `a` is infinite and has the sign of kSign, or either sign for 0.
template <int kSign, class V>
GEMOPS_LANES V OneIfInfinite([[maybe_unused]] V a) {
  if constexpr (FloatLanes<V>) {
    return OneIf<V>(
        Eq(kSign == 0 ? Abs(a) : Mul(a, Splat<V>(kSign)), Infinity<V>()));
  } else {
    return Splat<V>(0);
  }
}

// clang-format off
GEMOPS_MAP(Isinf, "isinf", (a), kClassifies) { return OneIfInfinite<0>(a); }
GEMOPS_MAP(Isposinf, "isposinf", (a), kClassifies) { return OneIfInfinite<1>(a); }
GEMOPS_MAP(Isneginf, "isneginf", (a), kClassifies) { return OneIfInfinite<-1>(a); }
// clang-format on

GEMOPS_MAP(Signbit, "signbit", (a), kClassifies) {
  if constexpr (FloatLanes<V>) {
    return OneIf<V>(IsNegative(a));
  } else {
    return OneIf<V>(Lt(a, Splat<V>(0)));
  }
}
