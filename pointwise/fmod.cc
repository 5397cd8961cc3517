#include "gemops/pointwise/fmod.h"

#include "gemops/pointwise/map.h"

GEMOPS_BINARY_OP(Fmod, TruncatedRemainder, "fmod", .divides = true)
