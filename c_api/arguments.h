// Runs a function on C's arguments, of which it trusts nothing but the
// pointers.

#ifndef GEMOPS_C_API_ARGUMENTS_H_
#define GEMOPS_C_API_ARGUMENTS_H_

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "gemops/c_api.h"
#include "gemops/fuse/fused.h"
#include "gemops/ops/op.h"

namespace gemops::c_api {

// There must be as many `outputs` as the function has.
absl::Status Run(const Op& op, const Stream& stream,
                 absl::Span<const gemops_arg> args,
                 absl::Span<const Output> outputs);
absl::Status Run(const fuse::Fused& fused, const Stream& stream,
                 absl::Span<const gemops_arg> args,
                 absl::Span<const Output> outputs);

}  // namespace gemops::c_api

#endif  // GEMOPS_C_API_ARGUMENTS_H_
