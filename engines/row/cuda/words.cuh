// The words of program-inl.h on a GPU, also for four columns at once.

#ifndef GEMOPS_ENGINES_ROW_CUDA_WORDS_CUH_
#define GEMOPS_ENGINES_ROW_CUDA_WORDS_CUH_

#include <cstdint>
#include <limits>
#include <numbers>

#include "gemops/device/lanes.h"
#include "gemops/engines/row/work.h"

#define GEMOPS_LINE __device__ __forceinline__
#define GEMOPS_EACH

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

#define GEMOPS_FOR_QUADS(Word)                                 \
  template <class L, class... Others>                          \
  GEMOPS_LINE auto Word(Quad<L> a, Quad<Others>... others) {   \
    Quad<decltype(Word(a.lane[0], others.lane[0]...))> result; \
    _Pragma("unroll") for (int i = 0; i < 4; ++i) {            \
      result.lane[i] = Word(a.lane[i], others.lane[i]...);     \
    }                                                          \
    return result;                                             \
  }

GEMOPS_FOR_QUADS(Abs)
GEMOPS_FOR_QUADS(Add)
GEMOPS_FOR_QUADS(And)
GEMOPS_FOR_QUADS(Decay)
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
GEMOPS_FOR_QUADS(SummedDecay)

#undef GEMOPS_FOR_QUADS

// Lane `i` of a Quad, or a single value.
template <class V>
GEMOPS_LINE auto& LaneAt(V& value, [[maybe_unused]] int i) {
  if constexpr (OneLane<V>) {
    return value;
  } else {
    return value.lane[i];
  }
}

}  // namespace gemops::lanes

#endif  // GEMOPS_ENGINES_ROW_CUDA_WORDS_CUH_
