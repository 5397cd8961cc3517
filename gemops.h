// All of gemops. Each op also has a header and a Bazel target of its own.

#ifndef GEMOPS_GEMOPS_H_
#define GEMOPS_GEMOPS_H_

// IWYU pragma: begin_exports
#include "gemops/ops/transfer.h"
#include "gemops/pointwise/div.h"
#include "gemops/pointwise/remainder.h"
#include "gemops/reduce/count_nonzero.h"
#include "gemops/reduce/max.h"
#include "gemops/reduce/mean.h"
#include "gemops/shape/cat.h"
// IWYU pragma: end_exports

#endif  // GEMOPS_GEMOPS_H_
