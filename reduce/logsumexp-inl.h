#include "gemops/engines/row/exponents-inl.h"

using OpGroup = Programs<SumExponents, MergeExponents>;
