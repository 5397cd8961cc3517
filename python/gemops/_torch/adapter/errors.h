// Decides which of gemops's failures become exceptions, and which calls are
// left to PyTorch.

#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_ERRORS_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_ERRORS_H_

#include <c10/util/Exception.h>

#include "gemops/c_api.h"

namespace gemops::adapter {

// Takes the status of this thread's latest call of gemops, which failed.
// Returns if that call wrote nothing and PyTorch's kernel should take it: that
// kernel then serves it or raises its usual error.
//
// Throws for a failure of the device, and for the errors that PyTorch would
// miss on some device, or raise only after it has resized a destination.
[[gnu::cold]] inline void ThrowUnlessPyTorchShouldTry(gemops_status status) {
  TORCH_CHECK_WITH(OutOfMemoryError, status != GEMOPS_OUT_OF_MEMORY,
                   "gemops: ", gemops_last_error());
  const gemops_cause cause = gemops_last_cause();
  const bool is_left_to_pytorch = cause == GEMOPS_CAUSE_OTHER ||
                                  cause == GEMOPS_CAUSE_OVERLAP ||
                                  cause == GEMOPS_CAUSE_SELF_OVERLAP;
  TORCH_CHECK(status != GEMOPS_INTERNAL && is_left_to_pytorch,
              "gemops: ", gemops_last_error());
}

// Whether that call was refused because an output overlaps another argument.
inline bool IsOverlap(gemops_status status) {
  return status != GEMOPS_OK && gemops_last_cause() == GEMOPS_CAUSE_OVERLAP;
}

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_ERRORS_H_
