// Many calls of a pointwise function that differ only in the addresses and the
// length of their vectors, as an optimizer's do. The executable of the longest
// serves them all. Since an optimizer's numbers change in each step, making one
// for each length would take the host longer than the step takes a GPU.

#ifndef GEMOPS_FUSE_RUN_VECTOR_CALLS_H_
#define GEMOPS_FUSE_RUN_VECTOR_CALLS_H_

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "gemops/fuse/fused.h"
#include "gemops/fuse/graph/function.h"
#include "gemops/fuse/run/executable.h"

namespace gemops::fuse {

// The longest of `calls` if there are several, and they are such calls on a
// GPU. Otherwise null. Each has as many inputs as the function.
const Call* LongestVectorCall(const Function& function, const Stream& stream,
                              absl::Span<const Call> calls);

// Runs such calls as Fused::IntoEach does, given the executable of the longest.
// If their kernel or their outs do not suit, it gives `otherwise` the same
// calls, with outs that have all been obtained or none of which has.
absl::Status RunVectorCalls(
    const Stream& stream, const Executable& longest,
    absl::Span<const Call> calls,
    absl::FunctionRef<absl::Status(absl::Span<const Call>)> otherwise);

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_RUN_VECTOR_CALLS_H_
