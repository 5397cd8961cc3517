// A copy is the elementwise op that does nothing.

#include "gemops/ops/cuda/elementwise.cuh"

namespace gemops::compiled {
namespace {

struct Identity : lanes::Unary {
  static constexpr bool kCastsDown = true;

  template <class V>
  GEMOPS_LANES V operator()(V a) const {
    return a;
  }
};

}  // namespace

const Compiled* GEMOPS_ENTRY() {
  return cuda::ElementwiseKernelsOf<Identity>();
}

}  // namespace gemops::compiled
