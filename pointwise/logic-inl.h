// Logic on whole values, and on each bit.

#include "gemops/ops/math/numbers-inl.h"

constexpr MapRules kLogical = {.tuned = DTypeSet::Of({DType::kBool}),
                               .tests = true};
constexpr MapRules kBitwise = {
    .dtypes = kExactDTypes,
    .tuned = DTypeSet::Of(
        {DType::kBool, DType::kUInt8, DType::kInt32, DType::kInt64})};
constexpr MapRules kShifts = {.dtypes = kIntDTypes, .tuned = kBitwise.tuned};

GEMOPS_MAP(LogicalAnd, "logical_and", (a, b), kLogical) {
  return OneIf<V>(Not(Or(IsZero(a), IsZero(b))));
}

GEMOPS_MAP(LogicalOr, "logical_or", (a, b), kLogical) {
  return OneIf<V>(Not(And(IsZero(a), IsZero(b))));
}

GEMOPS_MAP(LogicalXor, "logical_xor", (a, b), kLogical) {
  return OneIf<V>(Xor(IsZero(a), IsZero(b)));
}

GEMOPS_MAP(LogicalNot, "logical_not", (a), kLogical) {
  return OneIf<V>(IsZero(a));
}

// clang-format off
GEMOPS_MAP(BitwiseAnd, "bitwise_and", (a, b), kBitwise) { return And(a, b); }
GEMOPS_MAP(BitwiseOr, "bitwise_or", (a, b), kBitwise) { return Or(a, b); }
GEMOPS_MAP(BitwiseXor, "bitwise_xor", (a, b), kBitwise) { return Xor(a, b); }
// clang-format on

GEMOPS_STEP(Complement, "bitwise_not", (a),
            {.dtypes = kIntDTypes,
             .tuned = kBitwise.tuned,
             .keeps_dtype = true}) {
  return Xor(a, Splat<V>(static_cast<LaneOf<V>>(-1)));
}

// A shift by any other count moves every bit out.
template <IntegerLanes V>
GEMOPS_LANES V WithinWidth(V count) {
  return And(count, Splat<V>(8 * sizeof(LaneOf<V>) - 1));
}

GEMOPS_MAP(BitwiseLeftShift, "bitwise_left_shift", (a, b), kShifts) {
  return IfThenElse(Eq(WithinWidth(b), b), Shl(a, WithinWidth(b)), Splat<V>(0));
}

GEMOPS_MAP(BitwiseRightShift, "bitwise_right_shift", (a, b), kShifts) {
  const V zero = Splat<V>(0);
  return IfThenElse(Eq(WithinWidth(b), b), Shr(a, WithinWidth(b)),
                    Sub(zero, OneIf<V>(Lt(a, zero))));
}
