// Decides which matrix products run on gemops. The others stay with PyTorch's
// BLAS, and are not counted as fallbacks.

#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_PRODUCTS_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_PRODUCTS_H_

#include <ATen/core/Tensor.h>
#include <ATen/core/stack.h>

#include <cstdint>

namespace gemops::adapter {

// Whether gemops is the faster for the arguments of mm or mv. It reads only
// sizes, strides and dtypes.
bool TakesProduct(const at::Tensor& a, const at::Tensor& b);
// The same for the arguments of addmm.
bool TakesProduct(const at::Tensor& bias, const at::Tensor& a,
                  const at::Tensor& b, const at::Scalar& beta,
                  const at::Scalar& alpha);
// The same for a boxed call of any of the three.
bool TakesBoxedProduct(const c10::Stack& arguments);

// The back end's rule, which those narrow: whether gemops is the faster, once
// fused, for `rows` rows times a weight of [outputs, inputs], in float32 or a
// half. The strides are the weight's, in elements, and `address` is its own or
// any with the same alignment.
extern "C" [[gnu::visibility("default")]] bool GemopsIsSkinnyProduct(
    int64_t rows, int64_t outputs, int64_t inputs, int64_t output_stride,
    int64_t input_stride, int64_t address, int64_t is_on_gpu);

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_PRODUCTS_H_
