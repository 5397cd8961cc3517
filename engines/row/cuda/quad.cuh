// The lane vocabulary of program-inl.h on a GPU, extended to a Quad: the values
// of four adjacent columns that one thread computes together.

#ifndef GEMOPS_ENGINES_ROW_CUDA_QUAD_CUH_
#define GEMOPS_ENGINES_ROW_CUDA_QUAD_CUH_

#include <cstdint>
#include <limits>
#include <numbers>

#include "gemops/device/lanes.h"
#include "gemops/engines/row/work.h"

#define GEMOPS_ROW_INLINE __device__ __forceinline__
#define GEMOPS_LAMBDA

namespace gemops::lanes {

template <class L>
struct Quad {
  using PrivateT = L;  // See LaneOf.

  L lane[4];
};

template <class V>
  requires(!OneLane<V>)
GEMOPS_LANES V Splat(LaneOf<V> value) {
  return {{value, value, value, value}};
}

#include "gemops/engines/row/program-inl.h"

#define GEMOPS_FOR_QUADS(Word)                                     \
  template <class L, class... Others>                              \
  GEMOPS_ROW_INLINE auto Word(Quad<L> a, Quad<Others>... others) { \
    Quad<decltype(Word(a.lane[0], others.lane[0]...))> result;     \
    _Pragma("unroll") for (int i = 0; i < 4; ++i) {                \
      result.lane[i] = Word(a.lane[i], others.lane[i]...);         \
    }                                                              \
    return result;                                                 \
  }

GEMOPS_FOR_QUADS(Abs)
GEMOPS_FOR_QUADS(Add)
GEMOPS_FOR_QUADS(And)
GEMOPS_FOR_QUADS(ExpOfNonPositive)
GEMOPS_FOR_QUADS(Div)
GEMOPS_FOR_QUADS(Eq)
GEMOPS_FOR_QUADS(Fma)
GEMOPS_FOR_QUADS(IfThenElse)
GEMOPS_FOR_QUADS(Logarithm)
GEMOPS_FOR_QUADS(Lt)
GEMOPS_FOR_QUADS(MaxOrNaN)
GEMOPS_FOR_QUADS(Mul)
GEMOPS_FOR_QUADS(MulAdd)
GEMOPS_FOR_QUADS(Neg)
GEMOPS_FOR_QUADS(QuickExponential)
GEMOPS_FOR_QUADS(Sqrt)
GEMOPS_FOR_QUADS(Sub)
GEMOPS_FOR_QUADS(ExpForSum)

#undef GEMOPS_FOR_QUADS

// Lane `i` of a Quad, or a single value.
template <class V>
GEMOPS_ROW_INLINE auto& LaneAt(V& value, [[maybe_unused]] int i) {
  if constexpr (OneLane<V>) {
    return value;
  } else {
    return value.lane[i];
  }
}

}  // namespace gemops::lanes

#endif  // GEMOPS_ENGINES_ROW_CUDA_QUAD_CUH_
