// Skinny products: a matrix of weights times 1 to 16 rows, as in generating a
// token. They read each weight once. More rows are kUnimplemented, since a BLAS
// library multiplies those faster.
//
// The input, the bias and the result have one dtype: float32 or a half. Sums
// build up in float32, and round once, after the bias. The same call gives the
// same bits on every run and at any thread count, and a row's bits do not
// depend on the other rows. A new result is row-major, and an `out` overlaps no
// argument.

#ifndef GEMOPS_PRODUCT_LINEAR_H_
#define GEMOPS_PRODUCT_LINEAR_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gemops/device/stream.h"
#include "gemops/ops/output.h"
#include "gemops/ops/tensor.h"
#include "gemops/ops/view.h"

namespace gemops {

// input * weight^T + bias, for an `input` of [..., inputs] and a `weight` of
// [outputs, inputs] in the same dtype. `bias` broadcasts to the result.
// The weight may have any strides, and is fastest if it is dense along either
// dim.
absl::StatusOr<Tensor> Linear(const Stream& stream, const View& input,
                              const View& weight,
                              const std::optional<View>& bias = std::nullopt);
absl::Status LinearInto(const Stream& stream, const View& input,
                        const View& weight, const std::optional<View>& bias,
                        const Output& out);

// Linear, with each weight unpacked as it is read: (code - zero_point) * scale,
// computed in float32 and rounded to the input's dtype.
//
// `codes` is [outputs, inputs], of int8, uint8 or an 8-bit float. With a
// `packing`, it is [outputs, inputs / 2] of int8 or uint8, and each byte holds
// two 4-bit codes of the same signedness. "low_first" has the earlier one in
// the byte's low half, and "high_first" in its high half.
//
// `scales` is [outputs] or [outputs, groups], in float32 or the input's dtype.
// Each scales an equal run of an output's weights; runs that are multiples of
// 32 are fastest. Only unsigned codes take a `zero_point`, which is one of
// their values, and by default 0.
absl::StatusOr<Tensor> QuantizedLinear(
    const Stream& stream, const View& input, const View& codes,
    const View& scales, const std::optional<View>& bias = std::nullopt,
    std::optional<int64_t> zero_point = std::nullopt,
    std::optional<std::string_view> packing = std::nullopt);
absl::Status QuantizedLinearInto(const Stream& stream, const View& input,
                                 const View& codes, const View& scales,
                                 const std::optional<View>& bias,
                                 std::optional<int64_t> zero_point,
                                 std::optional<std::string_view> packing,
                                 const Output& out);

}  // namespace gemops

#endif  // GEMOPS_PRODUCT_LINEAR_H_
