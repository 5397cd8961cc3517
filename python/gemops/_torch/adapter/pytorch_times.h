// Times the ops that run on PyTorch's own kernels, for `python -m gemops`.

#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_PYTORCH_TIMES_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_PYTORCH_TIMES_H_

namespace gemops::adapter {

// From now on, adds the calls of every thread to `pytorch_ops`. An op's time
// includes the PyTorch ops that it calls, but not those that gemops runs.
void TimePyTorchOps();

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_PYTORCH_TIMES_H_
