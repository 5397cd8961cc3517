#include "gemops/pointwise/minimum.h"

#include "gemops/pointwise/map.h"

GEMOPS_BINARY_OP(Minimum, Lesser, "minimum")
