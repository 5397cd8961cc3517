#include "gemops/pointwise/exp.h"

#include "gemops/pointwise/map.h"

GEMOPS_UNARY_OP(Exp, Exponential, "exp")
