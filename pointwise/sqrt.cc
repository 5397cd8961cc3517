#include "gemops/pointwise/sqrt.h"

#include "gemops/pointwise/map.h"

GEMOPS_UNARY_OP(Sqrt, Root, "sqrt")
