#ifndef GEMOPS_OPS_HOST_FALLBACK_H_
#define GEMOPS_OPS_HOST_FALLBACK_H_

#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "gemops/device/stream.h"
#include "gemops/ops/offer.h"
#include "gemops/ops/vendor_call.h"

namespace gemops {

// What checking a call has obtained for one of its outputs: nothing, if the op
// did not ask for it.
struct ResolvedOutput {
  const Output* output;
  std::optional<vendor::Result> result = std::nullopt;
  // Whether the op writes an element there.
  bool is_written = false;
};

// The host fallback. Calls `run` on the CPU with copies of a checked call's
// tensors, and copies what it writes back to the vendor's device. It waits for
// the stream. An integer divisor of zero is left for Synchronize() to report.
absl::Status RunOnHost(
    const Stream& stream, absl::Span<const ResolvedOutput> outputs,
    absl::FunctionRef<absl::Status(const Stream&, Pass&)> run);

}  // namespace gemops

#endif  // GEMOPS_OPS_HOST_FALLBACK_H_
