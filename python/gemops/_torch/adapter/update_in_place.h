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
  // Lists of the function's numbers, and the position of each call's.
  c10::ArrayRef<c10::IValue> numbers;
  c10::ArrayRef<c10::IValue> numbers_of_call;
  // For each result, the position of the tensor that it replaces.
  c10::ArrayRef<c10::IValue> written;
};

// Makes the calls that come before the first one whose tensors are not dense,
// of one float dtype and layout, and on the first call's device. Returns how
// many that is.
//
// Returns 0, having written nothing, if the ops should run one by one: because
// one is not taken over, something is watching them, the tensors overlap, or a
// GPU kernel has not been compiled yet. Returns -1 if it seems that it never
// will be.
int64_t UpdateInPlace(const UpdateCalls& calls);

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_UPDATE_IN_PLACE_H_
