// The calls that gemops could run, but leaves to PyTorch.

#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_OBJECTIONS_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_OBJECTIONS_H_

#include "op.h"

namespace gemops::adapter {

// Sets `op.objection`, and what that needs to know, if the row has one.
void SetObjection(Op& op);

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_OBJECTIONS_H_
