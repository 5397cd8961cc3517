// The calls that gemops could run, but leaves to PyTorch.

#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_OBJECTIONS_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_OBJECTIONS_H_

#include <string_view>

#include "op.h"

namespace gemops::adapter {

// The objection for the row of that name, or null if it has none.
Objection ObjectionFor(std::string_view op);

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_OBJECTIONS_H_
