#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_ALL_OVERLOADS_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_ALL_OVERLOADS_H_

#include <string_view>
#include <vector>

#include "overload.h"

namespace gemops::adapter {

// Every overload that gemops can take over.
const std::vector<Overload*>& Overloads();

// Returns the overload of that name, or null. Besides those above, it finds the
// custom ops of backend/own_ops.py, which are served only by ServeBoxed().
Overload* FindOverload(std::string_view name);

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_ALL_OVERLOADS_H_
