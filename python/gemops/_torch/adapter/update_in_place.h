// Runs a fused function in place of a chain of in-place ops, such as an
// optimizer's update of one parameter and its state.

#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_UPDATE_IN_PLACE_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_UPDATE_IN_PLACE_H_

#include <ATen/core/ivalue.h>
#include <c10/util/ArrayRef.h>

#include <string>

namespace gemops::adapter {

// Calls the pointwise function `text` on `tensors` and then `numbers`. Result
// `i` replaces the tensor at position `written[i]`.
//
// Returns false, having written nothing, if the ops should run one by one:
// because one is not taken over, because something is watching them, or because
// the tensors are not dense, separate CPU tensors of one float dtype and
// layout.
bool UpdateInPlace(const std::string& text, c10::ArrayRef<c10::IValue> tensors,
                   c10::ArrayRef<c10::IValue> numbers,
                   c10::ArrayRef<c10::IValue> written);

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_UPDATE_IN_PLACE_H_
