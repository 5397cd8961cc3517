// The oracle: each op written naively, one output element at a time.
//
// Inputs are host views that the op would accept, and their memory must outlive
// the Expected. Nothing is computed until an element is asked for, so checking
// a sample of a huge result is cheap:
//
//   CheckSample(Binary(*FindBinary("mul"), a, 3), result, /*samples=*/1000)

#ifndef GEMOPS_TESTS_REFERENCE_REFERENCE_H_
#define GEMOPS_TESTS_REFERENCE_REFERENCE_H_

#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "gemops/device/dtype.h"
#include "gemops/ops/view.h"
#include "gemops/pointwise/operand.h"
#include "tests/reference/number.h"

namespace gemops::reference {

// What one element of a result must be.
struct Element {
  Number value;
  // The absolute error allowed. Without one, even a zero's sign must match.
  std::optional<double> tolerance = std::nullopt;
};

// A true value, and the size of the terms whose roundings it may show.
struct Estimate {
  Estimate& operator+=(const Estimate& other) {
    value += other.value;
    scale += other.scale;
    return *this;
  }
  Estimate operator*(long double factor) const {
    return {value * factor, scale * std::abs(factor)};
  }

  // It may be computed in `dtype`, or in float32 for a half, and then rounded.
  Element As(DType dtype) const;

  long double value = 0;
  long double scale = std::abs(value);
};

// What a result must be.
struct Expected {
  DType dtype;
  Dims sizes;
  std::function<Element(DimSpan index)> at;
};

// Compare a result on the host with `expected`, and describe the first
// difference: at one index, at all, or at the first, the last and `samples`
// scattered between.
absl::Status CheckElement(const Expected& expected, DimSpan index,
                          Number actual);
absl::Status Check(const Expected& expected, const View& actual);
absl::Status CheckSample(const Expected& expected, const View& actual,
                         int64_t samples);

Number At(const View& view, DimSpan index);

// Exactly the elements of `view`.
Expected Same(const View& view);

// The arithmetic of a binary op. An integer divisor of zero gives 0, as it does
// on an accelerator.
struct BinaryOp {
  // As in the op table, and then any rounding mode.
  std::string_view name;
  // Null if bools and ints are computed in float32. The result is wrapped.
  int64_t (*integer)(int64_t, int64_t);
  float (*float32)(float, float);
  double (*float64)(double, double);
  // What skips the rounding to a 16-bit float. Each includes the one before.
  enum { kNothing, kNumbers, kSingleB } stays_wide = kNothing;
  // Whether two bools, and an integer `b` of zero, are errors.
  bool divides_integers = false;
  // Whether even one bool is an error.
  bool refuses_bools = false;
};

// The arithmetic of a unary op.
struct UnaryOp {
  std::string_view name;
  // As for a BinaryOp.
  int64_t (*integer)(int64_t) = nullptr;
  float (*float32)(float) = nullptr;
  double (*float64)(double) = nullptr;
  // Or else the true function, and the error allowed against it.
  long double (*exact)(long double) = nullptr;
  double ulps = 0;
};

// Null if there is none of that name.
const BinaryOp* FindBinary(std::string_view name);
const UnaryOp* FindUnary(std::string_view name);

// The dtype that `op` computes in.
DType ResultType(const BinaryOp& op, const Operand& a, const Operand& b);

// `out` is the dtype of the destination, if the caller gives one.
Expected Binary(const BinaryOp& op, const Operand& a, const Operand& b,
                std::optional<DType> out = std::nullopt);
Expected Unary(const UnaryOp& op, const Operand& a,
               std::optional<DType> out = std::nullopt);
// a + alpha * b.
Expected ScaledSum(const Operand& a, const Operand& b, Number alpha,
                   std::optional<DType> out = std::nullopt);
Expected Where(const Operand& condition, const Operand& a, const Operand& b);
// The two results of frexp.
Expected Mantissa(const Operand& a);
Expected BinaryExponent(const Operand& a);

Expected Copy(const View& source, DType dtype);
Expected Fill(Number value, DType dtype, DimSpan sizes);
Expected Stack(absl::Span<const View> inputs, int64_t dim,
               std::optional<DType> out = std::nullopt);
Expected Cat(absl::Span<const View> inputs, int64_t dim,
             std::optional<DType> out = std::nullopt);

Expected Flip(const View& input, DimSpan dims);
Expected Roll(const View& input, DimSpan shifts, DimSpan dims);
Expected Triangle(const View& input, bool upper, int64_t diagonal);
Expected Pad(const View& input, DimSpan pad, Number value);
Expected Arange(Number start, Number end, Number step,
                std::optional<DType> dtype = std::nullopt);

Expected CountNonzero(const View& input, DimSpan dims = {});
Expected Any(const View& input, DimSpan dims, bool keepdim,
             std::optional<DType> out = std::nullopt);
Expected All(const View& input, DimSpan dims, bool keepdim,
             std::optional<DType> out = std::nullopt);

// The first NaN, or else the first element at one end of the order: its value,
// its index, and its value with a zero of either sign.
enum class End { kGreatest, kLeast };
Expected FirstValue(End end, const View& input, DimSpan dims, bool keepdim);
Expected FirstIndex(End end, const View& input, DimSpan dims, bool keepdim);
Expected Extremum(End end, const View& input, DimSpan dims, bool keepdim);

Expected Sum(const View& input, DimSpan dims = {}, bool keepdim = false,
             std::optional<DType> dtype = std::nullopt);
Expected Mean(const View& input, DimSpan dims = {}, bool keepdim = false,
              std::optional<DType> dtype = std::nullopt);
Expected NanSum(const View& input, DimSpan dims, bool keepdim,
                std::optional<DType> dtype);
Expected Prod(const View& input, DimSpan dims, bool keepdim,
              std::optional<DType> dtype);

Expected Variance(const View& input, DimSpan dims, double correction,
                  bool keepdim, bool takes_root);
Expected LogSumExp(const View& input, DimSpan dims, bool keepdim);
Expected VectorNorm(const View& input, double order, DimSpan dims, bool keepdim,
                    std::optional<DType> dtype = std::nullopt);

}  // namespace gemops::reference

#endif  // GEMOPS_TESTS_REFERENCE_REFERENCE_H_
