// What softmax, the norms and their losses take and promise.
//
// Inputs are floats. Halves are computed as float32, and rounded once. Finite
// inputs give a finite result wherever the true one is, and a call gives the
// same bits on every run and at any thread count.
//
// An output of the input's sizes may be the very view that an input is. No
// output may otherwise overlap another argument. A backward op takes `grad`,
// the gradient of the result, which has the input's dtype and sizes.

#ifndef GEMOPS_NORMALIZE_NORMALIZATION_H_
#define GEMOPS_NORMALIZE_NORMALIZATION_H_

#include <cstdint>   // IWYU pragma: export
#include <optional>  // IWYU pragma: export

#include "absl/status/status.h"    // IWYU pragma: export
#include "absl/status/statusor.h"  // IWYU pragma: export
#include "gemops/device/stream.h"  // IWYU pragma: export
#include "gemops/ops/output.h"     // IWYU pragma: export
#include "gemops/ops/tensor.h"     // IWYU pragma: export
#include "gemops/ops/view.h"       // IWYU pragma: export

namespace gemops {

inline constexpr double kDefaultEpsilon = 1e-5;

// What a norm multiplies its result by, and then adds. Each has the input's
// dtype, or float32 beside halves.
struct Affine {
  std::optional<View> weight = {};
  std::optional<View> bias = {};
};

// A norm's result, and the statistics that its backward op takes. Those are
// float32 for halves; a given output for one may be any float.
struct Normalized {
  Tensor values;
  Tensor mean;
  Tensor rstd;  // 1 / sqrt(variance + epsilon).
};

struct NormalizedOutputs {
  Output values;
  std::optional<Output> mean = {};
  std::optional<Output> rstd = {};
};

// Those of the weight and the bias have the weight's dtype, or else the
// input's; a given output for one may be any float.
struct Gradients {
  Tensor input;
  Tensor weight;
  Tensor bias;
};

// Only those that are given are computed.
struct GradientOutputs {
  std::optional<Output> input = {};
  std::optional<Output> weight = {};
  std::optional<Output> bias = {};
};

}  // namespace gemops

#endif  // GEMOPS_NORMALIZE_NORMALIZATION_H_
