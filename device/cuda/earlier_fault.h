// The error of a launch that finds what an earlier kernel reported. A binding
// must tell it from a refusal of the call's own arguments.

#ifndef GEMOPS_DEVICE_CUDA_EARLIER_FAULT_H_
#define GEMOPS_DEVICE_CUDA_EARLIER_FAULT_H_

#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/cord.h"

namespace gemops::cuda {

inline constexpr std::string_view kEarlierFault = "gemops/earlier";

inline absl::Status EarlierBadIndex() {
  absl::Status status = absl::OutOfRangeError(
      "an earlier op on this stream was given an index or a target out of "
      "range");
  status.SetPayload(kEarlierFault, absl::Cord("bad-index"));
  return status;
}

inline bool IsEarlierFault(const absl::Status& status) {
  return status.GetPayload(kEarlierFault).has_value();
}

}  // namespace gemops::cuda

#endif  // GEMOPS_DEVICE_CUDA_EARLIER_FAULT_H_
