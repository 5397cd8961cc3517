#include "gemops/pointwise/mul.h"

#include "gemops/pointwise/map.h"

GEMOPS_BINARY_OP(Mul, Product, "mul",
                 .unrounded = pointwise::Unrounded::kNumbersAndSingleB)
