#include "gemops/pointwise/rsqrt.h"

#include "gemops/pointwise/map.h"

GEMOPS_UNARY_OP(Rsqrt, InverseRoot, "rsqrt")
