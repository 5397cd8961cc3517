// What the callers of fused functions share.

#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_FUSED_FUNCTION_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_FUSED_FUNCTION_H_

#include <c10/core/Device.h>
#include <c10/util/FunctionRef.h>

#include <cstdint>
#include <memory>
#include <string>

#include "gemops/c_api.h"

namespace gemops::adapter {

// The range that a call has in torch.profiler.
inline const std::string& kFusedProfilerName =
    *new std::string("gemops::fused");

// Returns the one function for `text`, for as long as anyone holds it. A
// model's layers have the same functions, and so share their plans.
std::shared_ptr<gemops_function> FunctionFor(const std::string& text);

// Calls `run`, while `watch` is on. If that returns true, the call counts among
// the report's fused groups, under the function's `text`. `bytes` is as for
// RunTimed().
bool RunReported(const std::string& text, c10::Device device, int64_t bytes,
                 c10::function_ref<bool()> run);

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_FUSED_FUNCTION_H_
