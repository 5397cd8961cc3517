#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_ALL_OVERLOADS_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_ALL_OVERLOADS_H_

#include <vector>

#include "overload.h"

namespace gemops::adapter {

// Every overload that gemops can take over.
const std::vector<Overload*>& Overloads();

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_ALL_OVERLOADS_H_
