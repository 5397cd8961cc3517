// Runs a fused function in place of a chain of in-place ops, such as an
// optimizer's update of each parameter and its state.

#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_UPDATE_IN_PLACE_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_UPDATE_IN_PLACE_H_

#include <ATen/core/ivalue.h>
#include <c10/util/ArrayRef.h>

#include <cstdint>
#include <string>

namespace gemops::adapter {

struct UpdateCalls {
  // A pointwise function of some tensors and then some numbers.
  const std::string& text;
  // A list for each of the function's tensors, with an element for each call.
  c10::ArrayRef<c10::IValue> tensors;
  c10::ArrayRef<c10::IValue> numbers;
  // For each result, the position of the tensor that it replaces.
  c10::ArrayRef<c10::IValue> written;
  // Each call's count of steps, if the optimizer has such, and what the first
  // of them becomes.
  c10::ArrayRef<c10::IValue> counts;
  const c10::IValue& next_count;
};

// Makes the leading calls, and returns how many those are. They have the first
// call's count and device, and dense tensors of one float dtype and layout.
//
// Returns 0, having written nothing, if the ops should run one by one: because
// one is not taken over, something is watching them, the tensors overlap, or a
// GPU kernel has not been compiled yet. Returns -1 if it seems that it never
// will be.
int64_t UpdateInPlace(const UpdateCalls& calls);

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_UPDATE_IN_PLACE_H_
