#include "gemops/pointwise/mul.h"

#include "gemops/pointwise/map.h"

GEMOPS_BINARY_OP(Mul, Product, "mul", .keeps_single_b_wide = true)
