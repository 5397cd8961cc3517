#include "gemops/pointwise/divmod-inl.h"

struct TrueQuotient : Binary {
  static constexpr Domain kDomain = Domain::kFloats;

  template <class V>
  GEMOPS_LANES V operator()(V a, V b) const {
    return Div(a, b);
  }
};

struct TruncatedQuotient : Division {
  template <FloatLanes V>
  GEMOPS_LANES V operator()(V a, V b) const {
    return Trunc(Div(a, b));
  }
  template <IntegerLanes V>
  GEMOPS_LANES V operator()(V a, V b) const {
    return TruncDivMod(a, b).quotient;
  }
};

struct FlooredQuotient : Division {
  template <class V>
  GEMOPS_LANES V operator()(V a, V b) const {
    return FloorDivMod(a, b).quotient;
  }
};
