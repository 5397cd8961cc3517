// The binary cross entropies.

#ifndef GEMOPS_TESTS_REFERENCE_LOSSES_H_
#define GEMOPS_TESTS_REFERENCE_LOSSES_H_

#include <cstdint>
#include <optional>

#include "tests/reference/reference.h"

namespace gemops::reference {

struct BinaryLoss {
  Expected OfProbabilities() const;
  Expected OfLogits(const std::optional<View>& pos_weight) const;
  // That of OfProbabilities, for an input that is not near 0 or 1.
  Expected Gradient(const View& grad) const;

  View input;
  View target;
  std::optional<View> weight;
  int64_t reduction;  // None, the mean or the sum.
};

}  // namespace gemops::reference

#endif  // GEMOPS_TESTS_REFERENCE_LOSSES_H_
