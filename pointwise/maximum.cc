#include "gemops/pointwise/maximum.h"

#include "gemops/pointwise/map.h"

GEMOPS_BINARY_OP(Maximum, Greater, "maximum")
