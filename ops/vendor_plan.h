#ifndef GEMOPS_OPS_VENDOR_PLAN_H_
#define GEMOPS_OPS_VENDOR_PLAN_H_

#include <string_view>

#include "absl/status/status.h"
#include "gemops/device/stream.h"
#include "gemops/ops/iteration.h"

namespace gemops {

// Asks the stream's vendor to run `iteration`, as a Plan. It is kUnimplemented
// if the vendor declines, or if a Plan cannot describe the work: more than two
// inputs, a second pointwise output, or a negative stride.
absl::Status OfferToVendor(std::string_view kernel, const Stream& stream,
                           const Iteration& iteration);

}  // namespace gemops

#endif  // GEMOPS_OPS_VENDOR_PLAN_H_
