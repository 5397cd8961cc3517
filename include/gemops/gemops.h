// All of gemops. Each header here also has a Bazel target of its own.

#ifndef GEMOPS_GEMOPS_H_
#define GEMOPS_GEMOPS_H_

// IWYU pragma: begin_exports
#include "gemops/ops/transfer.h"
#include "gemops/pointwise/add.h"
#include "gemops/pointwise/arithmetic.h"
#include "gemops/pointwise/decomposition.h"
#include "gemops/pointwise/div.h"
#include "gemops/pointwise/division.h"
#include "gemops/pointwise/elementary.h"
#include "gemops/pointwise/selection.h"
#include "gemops/pointwise/sub.h"
#include "gemops/reduce/all.h"
#include "gemops/reduce/amax.h"
#include "gemops/reduce/amin.h"
#include "gemops/reduce/any.h"
#include "gemops/reduce/argmax.h"
#include "gemops/reduce/argmin.h"
#include "gemops/reduce/count_nonzero.h"
#include "gemops/reduce/max.h"
#include "gemops/reduce/mean.h"
#include "gemops/reduce/min.h"
#include "gemops/reduce/sum.h"
#include "gemops/shape/cat.h"
#include "gemops/shape/copy.h"
#include "gemops/shape/fill.h"
#include "gemops/shape/stack.h"
// IWYU pragma: end_exports

#endif  // GEMOPS_GEMOPS_H_
