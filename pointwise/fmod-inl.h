#include "gemops/pointwise/divmod-inl.h"

struct TruncatedRemainder : Division {
  template <FloatLanes V>
  GEMOPS_LANES V operator()(V a, V b) const {
    return CopySign(FloorDivMod(Abs(a), Abs(b)).remainder, a);
  }
  template <IntegerLanes V>
  GEMOPS_LANES V operator()(V a, V b) const {
    return TruncDivMod(a, b).remainder;
  }
};
