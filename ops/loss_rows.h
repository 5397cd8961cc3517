// What the losses of every family share.

#ifndef GEMOPS_OPS_LOSS_ROWS_H_
#define GEMOPS_OPS_LOSS_ROWS_H_

#include <algorithm>
#include <cstdint>

#include "absl/status/status.h"
#include "gemops/ops/declare.h"
#include "gemops/ops/loss_reduction.h"

namespace gemops {

inline absl::Status CheckReduction(LossReduction reduction) {
  if (reduction <= LossReduction::kSum) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "reduction is none of kNone, kMean and kSum");
}

template <>
struct declare::Passing<LossReduction> : Passing<int64_t> {
  static LossReduction Read(const Argument& argument) {
    return static_cast<LossReduction>(
        std::min<uint64_t>(Passing<int64_t>::Read(argument), 255));
  }
};

}  // namespace gemops

#endif  // GEMOPS_OPS_LOSS_ROWS_H_
