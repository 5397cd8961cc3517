#include "gemops/pointwise/abs.h"

#include "gemops/pointwise/map.h"

GEMOPS_UNARY_OP(Abs, Magnitude, "abs", .keeps_dtype = true)
