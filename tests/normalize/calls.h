// Softmax, the norms and the class losses, as Calls.

#ifndef GEMOPS_TESTS_NORMALIZE_CALLS_H_
#define GEMOPS_TESTS_NORMALIZE_CALLS_H_

#include <cstdint>
#include <optional>

#include "tests/support/array.h"
#include "tests/support/call.h"

namespace gemops::test {

Call SoftmaxOf(const Array& x, int64_t dim = -1, bool takes_log = false);
Call SoftmaxBackwardOf(const Array& y, int64_t dim = -1,
                       bool takes_log = false);

// The mean loss of scores whose classes lie along dim 1.
Call ClassLossOf(const Array& scores, const Array& target, bool has_logits);
// The same, with targets that go round the classes.
Call ClassLossOf(const Array& scores, bool has_logits);

// A layer norm and an RMS norm are over the last dim.
struct NormKind {
  enum { kLayer, kRms, kGroup, kBatch } name;
  int64_t groups = 1;
};

// These make up the other arguments, with `given` as the dtype of the
// weight and the bias; by default, that in which `x` is computed.
Call NormOf(NormKind kind, const Array& x, std::optional<DType> given = {});
Call NormBackwardOf(NormKind kind, const Array& x,
                    std::optional<DType> given = {});

}  // namespace gemops::test

#endif  // GEMOPS_TESTS_NORMALIZE_CALLS_H_
