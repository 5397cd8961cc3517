#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_RMS_NORM_BACKWARD_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_RMS_NORM_BACKWARD_H_

namespace gemops::adapter {

// While `_fused_rms_norm` has a CPU kernel, autograd records its backward op
// there too, for which PyTorch has none. That may run after gemops is turned
// off. So this gives it a CPU kernel made of PyTorch's ops, for the rest of the
// process, unless it has one.
void ProvideRmsNormBackward();

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_RMS_NORM_BACKWARD_H_
