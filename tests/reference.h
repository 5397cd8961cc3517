// The oracle: each op written naively, one output element at a time.
//
// Inputs are host views that the op would accept, and their memory must outlive
// the Expected. Nothing is computed until an element is asked for, so checking
// a sample of a huge result is cheap:
//
//   CheckSample(Binary(kFloorDiv, a, 3), result, /*samples=*/1000)

#ifndef GEMOPS_TESTS_REFERENCE_H_
#define GEMOPS_TESTS_REFERENCE_H_

#include <cstdint>
#include <functional>
#include <optional>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "gemops/device/dtype.h"
#include "gemops/ops/view.h"
#include "gemops/pointwise/operand.h"
#include "tests/number.h"

namespace gemops::reference {

// What one element of a result must be.
struct Element {
  Number value;
  // The absolute error allowed. Without one, even a zero's sign must match.
  std::optional<double> tolerance = std::nullopt;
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

// The arithmetic of a binary op.
struct BinaryOp {
  // Null if bools and ints are computed in float32. The result is wrapped.
  int64_t (*integer)(int64_t, int64_t);
  float (*float32)(float, float);
  double (*float64)(double, double);
  // What skips the rounding to a 16-bit float. Each includes the one before.
  enum { kNothing, kNumbers, kSingleB } stays_wide;
};

// An integer divisor of zero gives 0, as it does on an accelerator.
extern const BinaryOp kTrueDiv;
extern const BinaryOp kTruncDiv;
extern const BinaryOp kFloorDiv;
extern const BinaryOp kRemainder;
extern const BinaryOp kFmod;
extern const BinaryOp kAdd;
extern const BinaryOp kSub;
extern const BinaryOp kAddThrice;  // With an alpha of 3.
extern const BinaryOp kSubThrice;
extern const BinaryOp kMul;
extern const BinaryOp kMaximum;
extern const BinaryOp kMinimum;

// The arithmetic of a unary op.
struct UnaryOp {
  // As for a BinaryOp.
  int64_t (*integer)(int64_t);
  float (*float32)(float);
  double (*float64)(double);
  // If not 0, the error allowed against `float64`, and `float32` is unused.
  double ulps = 0;
};

extern const UnaryOp kNeg;
extern const UnaryOp kAbs;
extern const UnaryOp kReciprocal;
extern const UnaryOp kSqrt;
extern const UnaryOp kRsqrt;
extern const UnaryOp kExp;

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

Expected Copy(const View& source, DType dtype);
Expected Fill(Number value, DType dtype, DimSpan sizes);
Expected Stack(absl::Span<const View> inputs, int64_t dim,
               std::optional<DType> out = std::nullopt);
Expected Cat(absl::Span<const View> inputs, int64_t dim,
             std::optional<DType> out = std::nullopt);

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

}  // namespace gemops::reference

#endif  // GEMOPS_TESTS_REFERENCE_H_
