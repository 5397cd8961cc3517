#include "gemops/pointwise/neg.h"

#include "gemops/pointwise/map.h"

GEMOPS_UNARY_OP(Neg, Negation, "neg", .keeps_dtype = true)
