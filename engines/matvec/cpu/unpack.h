// Quantized weights one at a time, for those that the vector loops cannot take.

#ifndef GEMOPS_ENGINES_MATVEC_CPU_UNPACK_H_
#define GEMOPS_ENGINES_MATVEC_CPU_UNPACK_H_

#include <cstdint>

#include "absl/types/span.h"
#include "gemops/ops/matvec.h"

namespace gemops::matvec {

// Fills `weights` with those of one output from `first_input` on, not yet
// rounded to the input's dtype.
void Unpack(const Format& format, const Product& product, int64_t output,
            int64_t first_input, absl::Span<float> weights);

}  // namespace gemops::matvec

#endif  // GEMOPS_ENGINES_MATVEC_CPU_UNPACK_H_
