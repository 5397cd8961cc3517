#include "gemops/pointwise/reciprocal.h"

#include "gemops/pointwise/map.h"

GEMOPS_UNARY_OP(Reciprocal, Inverse, "reciprocal")
