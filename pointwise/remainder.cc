#include "gemops/pointwise/remainder.h"

#include "gemops/pointwise/map.h"

GEMOPS_BINARY_OP(Remainder, FlooredRemainder, "remainder", .divides = true)
