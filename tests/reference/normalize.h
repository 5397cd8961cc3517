// The reference for softmax, the norms and the class losses, in long double.

#ifndef GEMOPS_TESTS_REFERENCE_NORMALIZE_H_
#define GEMOPS_TESTS_REFERENCE_NORMALIZE_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "tests/reference/reference.h"

namespace gemops::reference {

Expected Softmax(const View& x, int64_t dim, bool takes_log);
Expected SoftmaxBackward(const View& grad, const View& y, int64_t dim,
                         bool takes_log);

// The mean loss. Without `has_logits`, the scores are log-probabilities.
Expected MeanClassLoss(const View& scores, const View& target, bool has_logits);

// With the elements as [layers, count, run], a set is those that share their
// middle index. Its `sizes` hold one number for each set.
struct Sets {
  int64_t Of(int64_t position) const { return position / run % count; }

  int64_t layers;
  int64_t count;
  int64_t run;
  Dims sizes;
};

// Which elements share their statistics, and which their weight and bias.
struct Norm {
  static Norm Layer(DimSpan sizes, size_t dims, bool centers = true);
  static Norm Group(DimSpan sizes, int64_t groups);
  static Norm Batch(DimSpan sizes);

  // The values, any mean, and rstd.
  std::vector<Expected> Forward(const View& x,
                                const std::optional<View>& weight,
                                const std::optional<View>& bias, double epsilon,
                                DType statistics_dtype) const;
  // The gradients of the input, the weight and the bias.
  std::vector<Expected> Backward(const View& grad, const View& x,
                                 const std::optional<View>& mean,
                                 const View& rstd,
                                 const std::optional<View>& weight) const;

  Sets statistics;
  Sets parameters;
  bool centers = true;
};

}  // namespace gemops::reference

#endif  // GEMOPS_TESTS_REFERENCE_NORMALIZE_H_
