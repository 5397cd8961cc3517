// The vector loops of the CPU's attention engine.

#ifndef GEMOPS_ENGINES_ATTENTION_CPU_KERNELS_H_
#define GEMOPS_ENGINES_ATTENTION_CPU_KERNELS_H_

#include <cstdint>

#include "gemops/device/dtype.h"
#include "gemops/ops/cpu/dot.h"

namespace gemops::attention {

// What a softmax over some of the scores must keep, to be merged with others.
struct Normalizer {
  float greatest;  // Of the scores; -inf if there are none.
  float total;     // Of exp(score - greatest).
};

struct Kernels {
  // scores += queries * keys^T. Rows of scores are padded to a multiple of
  // cpu::kDotsInTile.
  cpu::RowListLoop add_scores;

  // sums += shares * values.
  cpu::RowListLoop add_values;

  // Replaces each score with exp(score - greatest). It overwrites the padding
  // that follows, up to a multiple of cpu::kWholeFloats.
  Normalizer (*exponentiate)(float* scores, int64_t count);
};

// The loops for a cache of this dtype.
Kernels FindKernels(DType dtype);

}  // namespace gemops::attention

#endif  // GEMOPS_ENGINES_ATTENTION_CPU_KERNELS_H_
