// Calls of the skinny products and of attention, and their fixture.

#ifndef GEMOPS_TESTS_PRODUCT_CALLS_H_
#define GEMOPS_TESTS_PRODUCT_CALLS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "tests/support/generate.h"
#include "tests/support/harness.h"

namespace gemops::test {

inline constexpr std::array kModelFloats = {kFloat32, kFloat16, kBFloat16};

// How a quantized weight is stored.
struct Coding {
  DType dtype;
  std::optional<int64_t> zero_point = std::nullopt;
  std::optional<std::string_view> packing = std::nullopt;
};

// An optional input of a call, which comes after all the others.
std::optional<View> IfGiven(Views in, size_t index);

Call LinearOf(const Array& input, const Array& weight,
              const std::optional<Array>& bias = std::nullopt);

Call QuantizedLinearOf(const Array& input, const Array& codes,
                       const Array& scales, const Coding& coding,
                       const std::optional<Array>& bias = std::nullopt);

Call AttentionOf(const Array& query, const Array& keys, const Array& values,
                 const std::optional<Array>& mask = std::nullopt,
                 bool is_causal = false,
                 std::optional<double> scale = std::nullopt);

// The same values in another layout.
Array Rearranged(const Array& array, Arrangement arrangement);

// The part [start, start + size) of one dim, in the same buffer.
Array Narrowed(const Array& array, int dim, int64_t start, int64_t size);

class ProductTest : public OpTest {
 protected:
  // Random values of either sign, up to `greatest`.
  Array Noise(DType dtype, DimSpan sizes, Arrangement arrangement = kRowMajor,
              double greatest = 1);

  // The call's result, on the fixture's stream or on another.
  Array ResultOf(const Call& call) const { return ResultOf(call, stream()); }
  static Array ResultOf(const Call& call, const Stream& stream);

  // ExpectMatch, for results too dear to check at every element.
  void ExpectSampleMatch(const Call& call, int64_t samples) const;

  // The call gives the same bits when it is run again, and on any threads.
  void ExpectReproducible(const Call& call) const;

  static void ExpectSameBits(const Array& expected, const Array& actual);

  Generator random_{1};
};

}  // namespace gemops::test

#endif  // GEMOPS_TESTS_PRODUCT_CALLS_H_
