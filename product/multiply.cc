#include "gemops/product/multiply.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/engines/map/copy.h"
#include "gemops/engines/matvec/engine.h"
#include "gemops/ops/dim_order.h"
#include "gemops/ops/infer.h"
#include "gemops/ops/layout.h"

namespace gemops::product {
namespace {

using Matrix = matvec::Matrix<const std::byte>;

// A view's last dim as the columns, and all others as the rows. Nothing if no
// one stride walks those. A dim of size 1 has stride 0, so it broadcasts.
std::optional<Matrix> AsMatrix(const View& view) {
  Matrix matrix = {static_cast<const std::byte*>(view.data())};
  // An empty view's strides may be too large to count in bytes.
  if (view.numel() == 0) return matrix;
  if (view.rank() > 0) matrix.column_stride = ByteStride(view, view.rank() - 1);
  int64_t rows = 1;
  for (int dim = view.rank() - 2; dim >= 0; --dim) {
    if (view.sizes()[dim] == 1) continue;
    if (rows == 1) matrix.row_stride = ByteStride(view, dim);
    if (ByteStride(view, dim) != rows * matrix.row_stride) return std::nullopt;
    rows *= view.sizes()[dim];
  }
  return matrix;
}

Matrix Transposed(const Matrix& matrix, bool transposes = true) {
  if (!transposes) return matrix;
  return {matrix.data, matrix.column_stride, matrix.row_stride};
}

// The input as Work wants it, if it lies so.
std::optional<Matrix> AsInput(const Stream& stream, const View& input) {
  constexpr int64_t kVectorBytes = 16;
  const int64_t size = SizeOf(input.dtype());
  const int64_t inputs = input.sizes().back();
  std::optional<Matrix> matrix = AsMatrix(input);
  if (!matrix || (inputs > 1 && matrix->column_stride != size)) {
    return std::nullopt;
  }
  matrix->column_stride = size;
  const int64_t offsets =
      reinterpret_cast<intptr_t>(matrix->data) | matrix->row_stride;
  const bool needs_alignment =
      !stream.device().is_cpu() && inputs * size % kVectorBytes == 0;
  if (needs_alignment && offsets % kVectorBytes != 0) return std::nullopt;
  return matrix;
}

// All but the input, the bias and the output.
matvec::Work WorkOf(const Factors& factors, int64_t rows) {
  matvec::Work work = {.dtype = factors.input.dtype(),
                       .format = factors.format,
                       .rows = static_cast<int32_t>(rows),
                       .count = 1,
                       .inputs = factors.input.sizes().back(),
                       .input = {},
                       .products = {}};
  matvec::Product& product = work.products[0];
  product.outputs = factors.weight.sizes()[0];
  product.weight = *AsMatrix(factors.weight);
  if (const View* scales = factors.scales) {
    product.scales = Transposed(*AsMatrix(*scales), scales->rank() == 1);
  }
  return work;
}

// A dense copy of `view`, which `owner` then keeps.
absl::StatusOr<Matrix> Staged(const Stream& stream, const View& view,
                              std::optional<Tensor>& owner) {
  GEMOPS_DECLARE_OR_RETURN(dense,
                           Tensor::Empty(stream, view.dtype(), view.sizes()));
  GEMOPS_RETURN_IF_ERROR(LaunchCopy(stream, view, dense));
  Matrix matrix = *AsMatrix(owner.emplace(std::move(dense)));
  matrix.column_stride = SizeOf(view.dtype());
  return matrix;
}

// `bias` has the result's sizes.
absl::Status Launch(const Stream& stream, const Factors& factors,
                    const std::optional<View>& bias, matvec::Work& work,
                    const MutableView& out) {
  std::optional<Tensor> staged_input;
  std::optional<Tensor> staged_bias;
  std::optional<Tensor> staged_result;
  if (work.input.data == nullptr) {
    GEMOPS_DECLARE_OR_RETURN(dense,
                             Staged(stream, factors.input, staged_input));
    work.input = dense;
  }
  if (bias && work.products[0].bias.data == nullptr) {
    GEMOPS_DECLARE_OR_RETURN(dense, Staged(stream, *bias, staged_bias));
    work.products[0].bias = dense;
  }
  std::optional<Matrix> result = AsMatrix(out);
  if (!result) {
    GEMOPS_DECLARE_OR_RETURN(dense,
                             Tensor::Empty(stream, work.dtype, out.sizes()));
    result = AsMatrix(staged_result.emplace(std::move(dense)));
  }
  const Matrix to = Transposed(*result, factors.is_transposed);
  work.products[0].out = {const_cast<std::byte*>(to.data), to.row_stride,
                          to.column_stride};
  GEMOPS_RETURN_IF_ERROR(matvec::Run(stream, work));
  return staged_result ? LaunchCopy(stream, *staged_result, out)
                       : absl::OkStatus();
}

}  // namespace

absl::Status Multiply(const Stream& stream, const Operands& operands,
                      const Factors& factors, const Output& output) {
  const DimSpan leading = factors.input.sizes().first(factors.input.rank() - 1);
  const int64_t rows = CountOf(leading);
  const int64_t outputs = factors.weight.sizes()[0];
  if (rows > matvec::kMostRows) {
    return absl::UnimplementedError(absl::StrCat(
        "there are ", rows, " rows, and a skinny product has up to ",
        matvec::kMostRows));
  }
  Dims sizes(leading.begin(), leading.end());
  sizes.insert(factors.is_transposed ? sizes.begin() : sizes.end(), outputs);
  matvec::Work work = WorkOf(factors, rows);
  // Each of these two stays null if it must be copied first.
  work.input = AsInput(stream, factors.input).value_or(Matrix());
  std::optional<View> bias;
  if (factors.bias != nullptr) {
    const absl::StatusOr<View> expanded = factors.bias->Expand(sizes);
    if (!expanded.ok()) return ExpansionError("bias", *factors.bias, sizes);
    work.products[0].bias =
        Transposed(AsMatrix(bias.emplace(*expanded)).value_or(Matrix()),
                   factors.is_transposed);
  }

  const bool has_terms = rows > 0 && outputs > 0 && work.inputs > 0;
  if (Inference* inference = Inference::Of(output)) {
    inference->result = RowMajorSpec(work.dtype, sizes);
    const bool is_ready = work.input.data != nullptr &&
                          (!bias || work.products[0].bias.data != nullptr);
    if (has_terms && is_ready && !factors.is_transposed) {
      inference->call = ProductCall{work};
    }
    return absl::OkStatus();
  }
  GEMOPS_DECLARE_OR_RETURN(out, operands.Resolve(output, sizes));
  if (has_terms) return Launch(stream, factors, bias, work, out);
  if (out.numel() == 0) return absl::OkStatus();
  return factors.bias != nullptr ? LaunchCopy(stream, *factors.bias, out)
                                 : FillWithZeros(stream, out);
}

}  // namespace gemops::product
