// The functors that ops with several kernels choose among.

#ifndef GEMOPS_POINTWISE_FUNCTORS_H_
#define GEMOPS_POINTWISE_FUNCTORS_H_

#include "gemops/pointwise/map.h"

namespace gemops {

// In activations-inl.h.
extern const pointwise::Functor kExactGeluFunctor;
extern const pointwise::Functor kExactGeluSlopeFunctor;
extern const pointwise::Functor kTanhGeluFunctor;
extern const pointwise::Functor kTanhGeluSlopeFunctor;

// In arithmetic-inl.h.
extern const pointwise::Functor kAdditionFunctor;
extern const pointwise::Functor kDifferenceFunctor;
extern const pointwise::Functor kMaximumFunctor;
extern const pointwise::Functor kMinimumFunctor;
extern const pointwise::Functor kScaledAdditionFunctor;
extern const pointwise::Functor kTrueQuotientFunctor;

// In bounds-inl.h.
extern const pointwise::Functor kBetweenFunctor;
extern const pointwise::Functor kBetweenNumbersFunctor;

// In division-inl.h.
extern const pointwise::Functor kTruncatedQuotientFunctor;
extern const pointwise::Functor kFlooredQuotientFunctor;

// In elementary-inl.h.
extern const pointwise::Functor kReciprocalFunctor;
extern const pointwise::Functor kRsqrtFunctor;
extern const pointwise::Functor kSqrtFunctor;

// In gates-inl.h.
extern const pointwise::Functor kGatedFunctor;
extern const pointwise::Functor kGatedSlopesFunctor;
extern const pointwise::Functor kLogOfSigmoidFunctor;
extern const pointwise::Functor kLogOfSigmoidAndDecayFunctor;
extern const pointwise::Functor kLogOfSigmoidSlopeFunctor;

// In logarithms-inl.h.
extern const pointwise::Functor kLogOddsFunctor;

// In logic-inl.h.
extern const pointwise::Functor kComplementFunctor;
extern const pointwise::Functor kLogicalNotFunctor;

// In power-inl.h.
extern const pointwise::Functor kCubeFunctor;
extern const pointwise::Functor kFixedPowerFunctor;
extern const pointwise::Functor kFirstPowerFunctor;
extern const pointwise::Functor kInverseSquareFunctor;
extern const pointwise::Functor kPowerFunctor;
extern const pointwise::Functor kSquareFunctor;

// In rectifiers-inl.h.
extern const pointwise::Functor kLeakyReluSlopeFunctor;
extern const pointwise::Functor kPreluSlopesFunctor;

// In rounding-inl.h.
extern const pointwise::Functor kMadeFiniteFunctor;
extern const pointwise::Functor kNearestFunctor;
extern const pointwise::Functor kNearestFractionFunctor;
extern const pointwise::Functor kNearestMultipleFunctor;

// In selection-inl.h.
extern const pointwise::Functor kWhereFunctor;

// In soft_rectifiers-inl.h.
extern const pointwise::Functor kEluSlopeFunctor;
extern const pointwise::Functor kEluSlopeByResultFunctor;

}  // namespace gemops

#endif  // GEMOPS_POINTWISE_FUNCTORS_H_
