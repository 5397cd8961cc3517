// The family's ops, as the back ends are given them. Free of Abseil, for nvcc.

#ifndef GEMOPS_OPTIMIZE_WORK_H_
#define GEMOPS_OPTIMIZE_WORK_H_

#include <cstddef>
#include <cstdint>

#include "gemops/device/dtype.h"
#include "gemops/ops/kernel.h"

namespace gemops::optimize {

enum AdamArray : uint8_t {
  kParameter,
  kGradient,
  kMean,
  kMeanSquare,
  kPeak,
  kAdamArrays
};

// A parameter's arrays, which are dense and pair up in memory order.
struct AdamItem {
  int64_t count;
  std::byte* arrays[kAdamArrays];  // The peak may be null.
  const float* step;
};

struct AdamSettings {
  DType dtype;
  bool decoupled;
  bool maximize;
  double learning_rate;
  double beta1;
  double beta2;
  double log_beta1;
  double log_beta2;
  double epsilon;
  double weight_decay;
  // Each may be null.
  const float* learning_rate_at;
  const float* gradient_scale_at;
  const float* found_infinity_at;
};

struct AdamWork {
  AdamSettings settings;
  const AdamItem* items;
  size_t size;
};

// A dense gradient.
struct UnscaleItem {
  int64_t count;
  std::byte* data;
};

struct UnscaleSettings {
  DType dtype;
  const float* inverse_scale_at;
  float* found_infinity_at;
};

struct UnscaleWork {
  UnscaleSettings settings;
  const UnscaleItem* items;
  size_t size;
};

// Each back end's directory defines one of each pair.
const CompiledOf<UnscaleWork>* UnscaleOnCpu(int);
const CompiledOf<UnscaleWork>* UnscaleOnAccelerator(int);
const CompiledOf<AdamWork>* AdamOnCpu(int);
const CompiledOf<AdamWork>* AdamOnAccelerator(int);

}  // namespace gemops::optimize

#endif  // GEMOPS_OPTIMIZE_WORK_H_
