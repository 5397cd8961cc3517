// The reference for skinny products and attention, in long double.

#ifndef GEMOPS_TESTS_REFERENCE_PRODUCT_H_
#define GEMOPS_TESTS_REFERENCE_PRODUCT_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "tests/reference/reference.h"

namespace gemops::reference {

// The weights that codes stand for, exactly, in `dtype`.
Expected Dequantized(const View& codes, const View& scales, DType dtype,
                     int64_t zero_point,
                     std::optional<std::string_view> packing);

Expected Linear(const View& input, const Expected& weight,
                const std::optional<View>& bias);

// The rotary embedding of `x`, exactly as separate ops in its dtype give it.
Expected Rotated(const View& x, const View& cos, const View& sin);

Expected Attention(const View& query, const View& keys, const View& values,
                   const std::optional<View>& mask, bool is_causal,
                   std::optional<double> scale);

}  // namespace gemops::reference

#endif  // GEMOPS_TESTS_REFERENCE_PRODUCT_H_
