#include "gemops/product/linear.h"

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/declare.h"
#include "gemops/ops/promote.h"
#include "gemops/product/multiply.h"

namespace gemops {
namespace {

using matvec::Format;
using matvec::Packing;
using product::Factors;
using product::Operands;
using product::SizesError;

absl::Status AddBias(const std::optional<View>& bias, Operands& operands,
                     Factors& factors) {
  if (!bias) return absl::OkStatus();
  factors.bias = &*bias;
  return operands.AddFloats("bias", *bias);
}

// Refuses a matrix of weights that does not fit the input's rows.
absl::Status CheckWeight(std::string_view name, const View& weight,
                         const View& input, int64_t per_element = 1) {
  if (input.rank() == 0) return SizesError("input", input, "[..., inputs]");
  const int64_t inputs = input.sizes().back();
  if (weight.rank() == 2 && weight.sizes()[1] * per_element == inputs) {
    return absl::OkStatus();
  }
  return SizesError(
      name, weight,
      absl::StrCat("[outputs, ", inputs, per_element > 1 ? " / 2]" : "]"));
}

absl::Status RunLinear(const Stream& stream, const View& input,
                       const View& weight, const std::optional<View>& bias,
                       const Output& out) {
  Operands operands(stream);
  GEMOPS_RETURN_IF_ERROR(operands.AddFloats("input", input));
  GEMOPS_RETURN_IF_ERROR(operands.AddFloats("weight", weight));
  GEMOPS_RETURN_IF_ERROR(CheckWeight("weight", weight, input));
  Factors factors = {input, weight, {weight.dtype()}};
  GEMOPS_RETURN_IF_ERROR(AddBias(bias, operands, factors));
  return product::Multiply(stream, operands, factors, out);
}

// All of the format but its scales.
absl::StatusOr<Format> FormatOfCodes(DType dtype, int64_t zero_point,
                                     std::optional<std::string_view> packing) {
  Format format = {dtype};
  if (packing == "low_first") {
    format.packing = Packing::kLowFirst;
  } else if (packing == "high_first") {
    format.packing = Packing::kHighFirst;
  } else if (packing) {
    return absl::InvalidArgumentError(absl::StrCat(
        "packing is '", *packing, "', not 'low_first' or 'high_first'"));
  }
  const bool are_ints = dtype == DType::kInt8 || dtype == DType::kUInt8;
  if (!are_ints && (packing || !IsStorageOnly(dtype))) {
    return absl::InvalidArgumentError(
        absl::StrCat("codes has dtype ", dtype, ", not int8",
                     packing ? " or uint8" : ", uint8 or an 8-bit float"));
  }
  const int64_t greatest = dtype != DType::kUInt8 ? 0 : (packing ? 15 : 255);
  if (zero_point < 0 || zero_point > greatest) {
    return absl::InvalidArgumentError(
        absl::StrCat("zero_point is ", zero_point,
                     ", but these codes take one in [0, ", greatest, "]"));
  }
  format.zero_point = static_cast<int32_t>(zero_point);
  return format;
}

// How many weights share each of the scales.
absl::StatusOr<int64_t> GroupOf(const View& scales, DType dtype,
                                int64_t outputs, int64_t inputs) {
  if (scales.dtype() != DType::kFloat32) {
    GEMOPS_RETURN_IF_ERROR(CheckSameDType("scales", dtype, scales));
  }
  const int64_t groups = scales.rank() == 2 ? scales.sizes()[1] : 1;
  if (scales.rank() < 1 || scales.rank() > 2 || scales.sizes()[0] != outputs ||
      (inputs > 0 && (groups == 0 || inputs % groups != 0))) {
    return SizesError("scales", scales,
                      absl::StrCat("[", outputs, "] or [", outputs,
                                   ", a divisor of ", inputs, "]"));
  }
  return inputs > 0 ? inputs / groups : 1;
}

absl::Status RunQuantized(const Stream& stream, const View& input,
                          const View& codes, const View& scales,
                          const std::optional<View>& bias, int64_t zero_point,
                          std::optional<std::string_view> packing,
                          const Output& out) {
  Operands operands(stream);
  GEMOPS_RETURN_IF_ERROR(operands.AddFloats("input", input));
  GEMOPS_RETURN_IF_ERROR(operands.Add("codes", codes));
  GEMOPS_RETURN_IF_ERROR(operands.Add("scales", scales));
  GEMOPS_DECLARE_OR_RETURN(format,
                           FormatOfCodes(codes.dtype(), zero_point, packing));
  GEMOPS_RETURN_IF_ERROR(CheckWeight("codes", codes, input, packing ? 2 : 1));
  GEMOPS_DECLARE_OR_RETURN(
      group,
      GroupOf(scales, input.dtype(), codes.sizes()[0], input.sizes().back()));
  format.scale_dtype = scales.dtype();
  format.group = group;
  Factors factors = {input, codes, format, &scales};
  GEMOPS_RETURN_IF_ERROR(AddBias(bias, operands, factors));
  return product::Multiply(stream, operands, factors, out);
}

// a * b + bias. The rows of `a` are the skinny side if they are few enough, and
// otherwise the columns of `b`.
absl::Status RunMatrices(const Stream& stream, const View& a, const View& b,
                         const std::optional<View>& bias, const Output& out) {
  Operands operands(stream);
  GEMOPS_RETURN_IF_ERROR(operands.AddFloats("mat1", a));
  GEMOPS_RETURN_IF_ERROR(operands.AddFloats("mat2", b));
  if (a.rank() != 2) return SizesError("mat1", a, "those of a matrix");
  if (b.rank() != 2 || b.sizes()[0] != a.sizes()[1]) {
    return SizesError("mat2", b, absl::StrCat("[", a.sizes()[1], ", columns]"));
  }
  GEMOPS_DECLARE_OR_RETURN(columns, b.Transpose(0, 1));
  const bool is_transposed =
      a.sizes()[0] > matvec::kMostRows && b.sizes()[1] <= matvec::kMostRows;
  Factors factors = {.input = is_transposed ? columns : a,
                     .weight = is_transposed ? a : columns,
                     .format = {a.dtype()},
                     .is_transposed = is_transposed};
  GEMOPS_RETURN_IF_ERROR(AddBias(bias, operands, factors));
  return product::Multiply(stream, operands, factors, out);
}

// These three are PyTorch's spellings, and are only rows of the table.

absl::Status MmInto(const Stream& stream, const View& a, const View& b,
                    const Output& out) {
  GEMOPS_OFFER(stream, "mm", a, b, out);
  return Named("mm", RunMatrices(stream, a, b, std::nullopt, out));
}

absl::Status AddmmInto(const Stream& stream, const View& bias, const View& a,
                       const View& b, std::optional<Scalar> beta,
                       std::optional<Scalar> alpha, const Output& out) {
  GEMOPS_OFFER(stream, "addmm", bias, a, b, beta, alpha, out);
  if (AsDouble(beta.value_or(1)) != 1 || AsDouble(alpha.value_or(1)) != 1) {
    return absl::UnimplementedError("addmm: beta and alpha must be 1");
  }
  return Named("addmm", RunMatrices(stream, a, b, bias, out));
}

absl::Status MvInto(const Stream& stream, const View& matrix,
                    const View& vector, const Output& out) {
  GEMOPS_OFFER(stream, "mv", matrix, vector, out);
  return Named("mv", vector.rank() == 1
                         ? RunLinear(stream, vector, matrix, std::nullopt, out)
                         : SizesError("vec", vector, "those of a vector"));
}

constexpr OpFacts kFacts = Inferring({Family::kProduct, kModelDTypes});
constexpr OpFacts kOwnFacts = Inferring({.family = Family::kProduct,
                                         .dtypes = kModelDTypes,
                                         .serves_pytorch = false});

}  // namespace

absl::Status LinearInto(const Stream& stream, const View& input,
                        const View& weight, const std::optional<View>& bias,
                        const Output& out) {
  GEMOPS_OFFER(stream, "linear", input, weight, bias, out);
  return Named("linear", RunLinear(stream, input, weight, bias, out));
}

absl::StatusOr<Tensor> Linear(const Stream& stream, const View& input,
                              const View& weight,
                              const std::optional<View>& bias) {
  return Allocating(LinearInto, stream, input, weight, bias);
}

absl::Status QuantizedLinearInto(const Stream& stream, const View& input,
                                 const View& codes, const View& scales,
                                 const std::optional<View>& bias,
                                 std::optional<int64_t> zero_point,
                                 std::optional<std::string_view> packing,
                                 const Output& out) {
  GEMOPS_OFFER(stream, "quantized_linear", input, codes, scales, bias,
               zero_point, packing, out);
  return Named("quantized_linear",
               RunQuantized(stream, input, codes, scales, bias,
                            zero_point.value_or(0), packing, out));
}

absl::StatusOr<Tensor> QuantizedLinear(
    const Stream& stream, const View& input, const View& codes,
    const View& scales, const std::optional<View>& bias,
    std::optional<int64_t> zero_point,
    std::optional<std::string_view> packing) {
  return Allocating(QuantizedLinearInto, stream, input, codes, scales, bias,
                    zero_point, packing);
}

GEMOPS_ROWS(
    Declare<LinearInto>("linear(input, weight, bias)", kOwnFacts),
    Declare<QuantizedLinearInto>(
        "quantized_linear(input, codes, scales, bias, zero_point, packing)",
        kOwnFacts),
    Declare<MmInto>("mm(input, mat2)", kFacts),
    Declare<AddmmInto>("addmm(input, mat1, mat2, beta, alpha)", kFacts),
    Declare<MvInto>("mv(input, vec)", kFacts))

}  // namespace gemops
