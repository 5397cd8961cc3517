// Reading Values as the arguments of ops.

#ifndef GEMOPS_FUSE_INVOKE_H_
#define GEMOPS_FUSE_INVOKE_H_

#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "gemops/fuse/recording.h"
#include "gemops/ops/op.h"

namespace gemops::fuse {

// Nothing if it is neither an int nor a list of them.
std::optional<Dims> AsDims(const Value& value);

// Runs `op`, with `locate` of each view in place of that view. The last
// arguments may be missing, if they have defaults.
absl::Status Invoke(const Op& op, const Stream& stream,
                    absl::Span<const Value> arguments,
                    absl::FunctionRef<View(const View&)> locate,
                    const Output* outputs);

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_INVOKE_H_
