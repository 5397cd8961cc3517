// What offering this family's calls to a vendor needs; see ops/offer.h.

#ifndef GEMOPS_NORMALIZE_OFFERS_H_
#define GEMOPS_NORMALIZE_OFFERS_H_

#include "gemops/normalize/normalization.h"
#include "gemops/ops/offer.h"  // IWYU pragma: export

namespace gemops {

inline Affine InPass(Pass& pass, const Affine& affine) {
  return {InPass(pass, affine.weight), InPass(pass, affine.bias)};
}

inline NormalizedOutputs InPass(Pass& pass, const NormalizedOutputs& out) {
  return {InPass(pass, out.values), InPass(pass, out.mean),
          InPass(pass, out.rstd)};
}

inline GradientOutputs InPass(Pass& pass, const GradientOutputs& out) {
  return {InPass(pass, out.input), InPass(pass, out.weight),
          InPass(pass, out.bias)};
}

// The output_mask of a backward op's row, for the first `count` gradients.
inline Dims MaskOf(const GradientOutputs& out, size_t count = 3) {
  Dims mask = {out.input.has_value(), out.weight.has_value(),
               out.bias.has_value()};
  mask.resize(count);
  return mask;
}

}  // namespace gemops

#endif  // GEMOPS_NORMALIZE_OFFERS_H_
