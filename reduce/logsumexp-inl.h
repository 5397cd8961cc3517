#include "gemops/ops/line/exponents-inl.h"

using Sheet = Programs<SumExponents, MergeExponents>;
