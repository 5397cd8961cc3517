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

// Exactly the elements of `view`.
Expected Same(const View& view);

// The arithmetic of a binary op.
struct BinaryOp {
  // Null if bools and ints are computed in float32. The result is wrapped.
  int64_t (*integer)(int64_t, int64_t);
  float (*float32)(float, float);
  double (*float64)(double, double);
  // Whether a one-element `b` skips the rounding to a 16-bit float.
  bool keeps_single_b_wide;
};

// An integer divisor of zero gives 0, as it does on an accelerator.
extern const BinaryOp kTrueDiv;
extern const BinaryOp kTruncDiv;
extern const BinaryOp kFloorDiv;
extern const BinaryOp kRemainder;

// The dtype that `op` computes in.
DType ResultType(const BinaryOp& op, const Operand& a, const Operand& b);

// `out` is the dtype of the destination, if the caller gives one.
Expected Binary(const BinaryOp& op, const Operand& a, const Operand& b,
                std::optional<DType> out = std::nullopt);
Expected Cat(absl::Span<const View> inputs, int64_t dim,
             std::optional<DType> out = std::nullopt);

Expected CountNonzero(const View& input, DimSpan dims = {});
Expected Max(const View& input);
Expected MaxValues(const View& input, int64_t dim, bool keepdim = false);
Expected MaxIndices(const View& input, int64_t dim, bool keepdim = false);
Expected Mean(const View& input, DimSpan dims = {}, bool keepdim = false,
              std::optional<DType> dtype = std::nullopt);

}  // namespace gemops::reference

#endif  // GEMOPS_TESTS_REFERENCE_H_
