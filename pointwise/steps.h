// The rows of the sheets that ops with several kernels choose among.

#ifndef GEMOPS_POINTWISE_STEPS_H_
#define GEMOPS_POINTWISE_STEPS_H_

#include "gemops/pointwise/map.h"

namespace gemops {

// In activations-inl.h.
extern const pointwise::Row kExactGeluRow;
extern const pointwise::Row kExactGeluSlopeRow;
extern const pointwise::Row kTanhGeluRow;
extern const pointwise::Row kTanhGeluSlopeRow;

// In arithmetic-inl.h.
extern const pointwise::Row kAdditionRow;
extern const pointwise::Row kDifferenceRow;
extern const pointwise::Row kMaximumRow;
extern const pointwise::Row kMinimumRow;
extern const pointwise::Row kScaledAdditionRow;
extern const pointwise::Row kTrueQuotientRow;

// In bounds-inl.h.
extern const pointwise::Row kBetweenRow;
extern const pointwise::Row kBetweenNumbersRow;

// In division-inl.h.
extern const pointwise::Row kTruncatedQuotientRow;
extern const pointwise::Row kFlooredQuotientRow;

// In elementary-inl.h.
extern const pointwise::Row kReciprocalRow;
extern const pointwise::Row kRsqrtRow;
extern const pointwise::Row kSqrtRow;

// In gates-inl.h.
extern const pointwise::Row kGatedRow;
extern const pointwise::Row kGatedSlopesRow;
extern const pointwise::Row kLogOfSigmoidRow;
extern const pointwise::Row kLogOfSigmoidAndDecayRow;
extern const pointwise::Row kLogOfSigmoidSlopeRow;

// In logarithms-inl.h.
extern const pointwise::Row kLogOddsRow;

// In logic-inl.h.
extern const pointwise::Row kComplementRow;
extern const pointwise::Row kLogicalNotRow;

// In power-inl.h.
extern const pointwise::Row kCubeRow;
extern const pointwise::Row kFixedPowerRow;
extern const pointwise::Row kInverseSquareRow;
extern const pointwise::Row kPowerRow;
extern const pointwise::Row kSquareRow;

// In rectifiers-inl.h.
extern const pointwise::Row kLeakyReluSlopeRow;

// In rounding-inl.h.
extern const pointwise::Row kMadeFiniteRow;
extern const pointwise::Row kNearestRow;
extern const pointwise::Row kNearestFractionRow;
extern const pointwise::Row kNearestMultipleRow;

// In selection-inl.h.
extern const pointwise::Row kWhereRow;

// In soft_rectifiers-inl.h.
extern const pointwise::Row kEluSlopeRow;
extern const pointwise::Row kEluSlopeByResultRow;

}  // namespace gemops

#endif  // GEMOPS_POINTWISE_STEPS_H_
