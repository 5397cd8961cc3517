#include "products.h"

#include <cstdint>

#include "tensors.h"

namespace gemops::adapter {
namespace {

// The most rows that gemops multiplies by a weight.
constexpr int64_t kMostRows = 16;
// A GPU loads weights in vectors of so many elements, at addresses that are
// multiples of so many bytes.
constexpr int64_t kWeightsPerLoad = 8;
constexpr int64_t kLoadAlignment = 16;
// A GPU's blocks divide the outputs among them, so a weight with few outputs
// for its inputs would leave most of the GPU idle.
constexpr int64_t kMostInputsPerOutput = 32;
// cuBLAS reads a larger weight a few percent faster, which only fusing makes up
// for.
constexpr int64_t kMostUnfusedWeights = int64_t{1} << 27;
// It is clearly faster on a weight that is dense along its outputs. Fusing
// makes up for that up to so many elements.
constexpr int64_t kMostWeightsByColumn = int64_t{1} << 24;

// `weight` is a plain matrix, whose dim `along` meets the rows.
bool IsSkinny(int64_t rows, const at::Tensor& weight, int along) {
  const at::IntArrayRef sizes = weight.sizes();
  const at::IntArrayRef strides = weight.strides();
  if (weight.is_cuda() &&
      (strides[along] != 1 || weight.numel() > kMostUnfusedWeights)) {
    return false;
  }
  return GemopsIsSkinnyProduct(
      rows, sizes[1 - along], sizes[along], strides[1 - along], strides[along],
      reinterpret_cast<int64_t>(AddressOf(weight)), weight.is_cuda());
}

bool IsOne(const at::Scalar& number) {
  return !number.isSymbolic() && !number.isComplex() && number.toDouble() == 1;
}

}  // namespace

bool GemopsIsSkinnyProduct(int64_t rows, int64_t outputs, int64_t inputs,
                           int64_t output_stride, int64_t input_stride,
                           int64_t address, int64_t is_on_gpu) {
  if (rows < 1 || rows > kMostRows || outputs < 1 || inputs < 1) return false;
  if (input_stride != 1 && output_stride != 1) return false;
  if (!is_on_gpu) return true;
  if (input_stride != 1 && outputs > kMostWeightsByColumn / inputs) {
    return false;
  }
  const int64_t dense_size = input_stride == 1 ? inputs : outputs;
  const int64_t other_stride = input_stride == 1 ? output_stride : input_stride;
  return address % kLoadAlignment == 0 && inputs % kWeightsPerLoad == 0 &&
         dense_size % kWeightsPerLoad == 0 &&
         other_stride % kWeightsPerLoad == 0 &&
         inputs <= kMostInputsPerOutput * outputs;
}

bool TakesProduct(const at::Tensor& a, const at::Tensor& b) {
  if (!IsPlain(a.key_set()) || !IsPlain(b.key_set()) || a.dim() != 2) {
    return false;
  }
  const at::ScalarType dtype = a.scalar_type();
  if (dtype != at::kFloat && dtype != at::kHalf && dtype != at::kBFloat16) {
    return false;
  }
  if (b.dim() != 2) return b.dim() == 1 && IsSkinny(1, a, 1);
  // The library chooses the skinny side in the same way.
  const int64_t rows = a.sizes()[0];
  return rows <= kMostRows ? IsSkinny(rows, b, 0)
                           : IsSkinny(b.sizes()[1], a, 1);
}

bool TakesProduct(const at::Tensor&, const at::Tensor& a, const at::Tensor& b,
                  const at::Scalar& beta, const at::Scalar& alpha) {
  return TakesProduct(a, b) && IsOne(beta) && IsOne(alpha);
}

bool TakesBoxedProduct(const c10::Stack& arguments) {
  const auto tensor = [&](size_t i) -> const at::Tensor& {
    return arguments[i].toTensor();
  };
  return arguments.size() == 2
             ? TakesProduct(tensor(0), tensor(1))
             : TakesProduct(tensor(0), tensor(1), tensor(2),
                            arguments[3].toScalar(), arguments[4].toScalar());
}

}  // namespace gemops::adapter
