#include "rms_norm_backward.h"

#include <ATen/OpMathType.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include <array>
#include <numeric>
#include <optional>
#include <tuple>
#include <vector>

namespace gemops::adapter {
namespace {

std::tuple<at::Tensor, at::Tensor> RmsNormBackward(
    const at::Tensor& grad, const at::Tensor& input,
    at::IntArrayRef normalized_shape, const at::Tensor& rstd,
    const std::optional<at::Tensor>& weight, std::array<bool, 2> wanted) {
  const at::ScalarType wide = at::toOpMathType(input.scalar_type());
  const bool has_weight = weight.has_value() && weight->defined();
  std::vector<int64_t> dims(normalized_shape.size());
  std::iota(dims.begin(), dims.end(), -std::ssize(dims));
  const at::Tensor normalized = input.to(wide).mul(rstd);
  const at::Tensor scaled =
      has_weight ? grad.to(wide).mul(*weight) : grad.to(wide);
  at::Tensor of_input;
  at::Tensor of_weight;
  if (wanted[0]) {
    const at::Tensor mean = scaled.mul(normalized).mean(dims, /*keepdim=*/true);
    of_input = scaled.sub(normalized.mul(mean))
                   .mul(rstd)
                   .to(input.scalar_type())
                   .contiguous();
  }
  if (wanted[1] && has_weight) {
    of_weight = normalized.mul(grad)
                    .sum_to_size(normalized_shape)
                    .to(weight->scalar_type())
                    .contiguous();
  }
  return {of_input, of_weight};
}

}  // namespace

void ProvideRmsNormBackward() {
  if (c10::Dispatcher::singleton()
          .findSchemaOrThrow("aten::_fused_rms_norm_backward", "")
          .hasKernelForDispatchKey(c10::DispatchKey::CPU)) {
    return;
  }
  static auto& library = *new torch::Library(
      torch::Library::IMPL, "aten", c10::DispatchKey::CPU, "gemops", 0);
  library.impl("_fused_rms_norm_backward", TORCH_FN(RmsNormBackward));
}

}  // namespace gemops::adapter
