// The rows of the sheets that ops with several kernels choose among.

#ifndef GEMOPS_POINTWISE_STEPS_H_
#define GEMOPS_POINTWISE_STEPS_H_

#include "gemops/pointwise/map.h"

namespace gemops {

// In arithmetic-inl.h.
extern const pointwise::Row kAdditionRow;
extern const pointwise::Row kDifferenceRow;
extern const pointwise::Row kScaledAdditionRow;
extern const pointwise::Row kTrueQuotientRow;

// In division-inl.h.
extern const pointwise::Row kTruncatedQuotientRow;
extern const pointwise::Row kFlooredQuotientRow;

}  // namespace gemops

#endif  // GEMOPS_POINTWISE_STEPS_H_
