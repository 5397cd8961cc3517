// Runs a function on C's arguments. Everything about them is checked, except
// that a pointer that is not null is valid.

#ifndef GEMOPS_C_API_ARGUMENTS_H_
#define GEMOPS_C_API_ARGUMENTS_H_

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "gemops/c_api.h"
#include "gemops/fuse/fused.h"
#include "gemops/ops/op.h"

namespace gemops::c_api {

// There must be as many `outputs` as the function has.
absl::Status Run(const Op& op, const gemops_stream& stream,
                 absl::Span<const gemops_arg> args, const Output* outputs);
absl::Status Run(const fuse::Fused& fused, const gemops_stream& stream,
                 absl::Span<const gemops_arg> args,
                 absl::Span<const Output> outputs);

// As Fused::IntoEach. `args` and `outputs` have the first call's, then the
// second's, and so on.
absl::Status RunEach(const fuse::Fused& fused, const gemops_stream& stream,
                     size_t call_count, absl::Span<const gemops_arg> args,
                     absl::Span<const Output> outputs,
                     fuse::Uncompiled uncompiled);

// As Fused::Explain.
absl::StatusOr<std::string> Explain(const fuse::Fused& fused,
                                    const gemops_stream& stream,
                                    absl::Span<const gemops_arg> args);

}  // namespace gemops::c_api

#endif  // GEMOPS_C_API_ARGUMENTS_H_
