#include "gemops/pointwise/divmod-inl.h"

struct FlooredRemainder : Division {
  template <class V>
  GEMOPS_LANES V operator()(V a, V b) const {
    return FloorDivMod(a, b).remainder;
  }
};
