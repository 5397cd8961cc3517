#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_COMPARE_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_COMPARE_H_

#include <ATen/core/Tensor.h>

#include <string>
#include <string_view>
#include <vector>

namespace gemops::adapter {

// All that one kernel returned, and then all that it wrote to.
using Results = std::vector<at::Tensor>;

// Says where two kernels of `op` differ by more than rounding and PyTorch's
// documentation allow, or returns "". `terms` is what they summed, if anything.
std::string DifferenceOf(std::string_view op, Results ours, Results theirs,
                         const at::Tensor& terms);

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_COMPARE_H_
