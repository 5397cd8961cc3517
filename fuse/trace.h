#ifndef GEMOPS_FUSE_TRACE_H_
#define GEMOPS_FUSE_TRACE_H_

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "gemops/device/stream.h"
#include "gemops/fuse/graph.h"
#include "gemops/fuse/recording.h"
#include "gemops/ops/operand.h"

namespace gemops::fuse {

// Whether an input is read while tracing, so that a graph is for its value.
inline bool IsReadAtOnce(const View& input, const Stream& stream) {
  return input.rank() == 0 && input.device().is_cpu() &&
         !stream.device().is_cpu();
}

// Follows `recording` for valid inputs. The graph refers to the recording.
absl::StatusOr<Graph> Trace(const Recording& recording, const Stream& stream,
                            absl::Span<const Operand> inputs);

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_TRACE_H_
