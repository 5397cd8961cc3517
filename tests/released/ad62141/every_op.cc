// Calls each op, through the header and the target of its own name.

#include <iostream>

#include "gemops/ops/dlpack.h"
#include "gemops/ops/transfer.h"
#include "gemops/pointwise/abs.h"
#include "gemops/pointwise/add.h"
#include "gemops/pointwise/div.h"
#include "gemops/pointwise/exp.h"
#include "gemops/pointwise/fmod.h"
#include "gemops/pointwise/maximum.h"
#include "gemops/pointwise/minimum.h"
#include "gemops/pointwise/mul.h"
#include "gemops/pointwise/neg.h"
#include "gemops/pointwise/reciprocal.h"
#include "gemops/pointwise/remainder.h"
#include "gemops/pointwise/rsqrt.h"
#include "gemops/pointwise/sqrt.h"
#include "gemops/pointwise/sub.h"
#include "gemops/reduce/all.h"
#include "gemops/reduce/amax.h"
#include "gemops/reduce/amin.h"
#include "gemops/reduce/any.h"
#include "gemops/reduce/argmax.h"
#include "gemops/reduce/argmin.h"
#include "gemops/reduce/count_nonzero.h"
#include "gemops/reduce/max.h"
#include "gemops/reduce/mean.h"
#include "gemops/reduce/min.h"
#include "gemops/reduce/sum.h"
#include "gemops/shape/cat.h"
#include "gemops/shape/copy.h"
#include "gemops/shape/fill.h"
#include "gemops/shape/stack.h"

namespace gemops {
namespace {

int failures = 0;

void Expect(const char* op, const absl::StatusOr<Tensor>& result, float first) {
  float actual = 0;
  const MutableView out(&actual, DType::kFloat32, {});
  if (result.ok() &&
      CopyInto(Stream(), View(result->data(), result->dtype(), {}), out).ok() &&
      actual == first) {
    return;
  }
  std::cerr << op << " gave " << actual << ", " << result.status() << "\n";
  ++failures;
}

void CallEach() {
  const Stream s;
  const float values[] = {4, 0, 11};
  const View x(values, {3});
  Expect("abs", Abs(s, -2), 2);
  Expect("add", Add(s, x, 1, 3), 7);
  Expect("div", Div(s, x, 8), 0.5);
  Expect("floor", Div(s, x, -3, Rounding::kFloor), -2);
  Expect("floor_divide", FloorDiv(s, x, -3), -2);
  Expect("trunc", TruncDiv(s, x, -3), -1);
  Expect("exp", Exp(s, 0), 1);
  Expect("fmod", Fmod(s, x, -3), 1);
  Expect("maximum", Maximum(s, x, 5), 5);
  Expect("minimum", Minimum(s, x, 5), 4);
  Expect("mul", Mul(s, x, x), 16);
  Expect("neg", Neg(s, x), -4);
  Expect("reciprocal", Reciprocal(s, x), 0.25);
  Expect("remainder", Remainder(s, x, -3), -2);
  Expect("rsqrt", Rsqrt(s, x), 0.5);
  Expect("sqrt", Sqrt(s, x), 2);
  Expect("sub", Sub(s, x, 1), 3);
  Expect("all", All(s, x), 0);
  Expect("amax", Amax(s, x), 11);
  Expect("amin", Amin(s, x), 0);
  Expect("any", Any(s, x), 1);
  Expect("argmax", Argmax(s, x), 2);
  Expect("argmin", Argmin(s, x), 1);
  Expect("count_nonzero", CountNonzero(s, x), 2);
  Expect("max", Max(s, x), 11);
  Expect("max along", Max(s, x, 0).value().indices, 2);
  Expect("mean", Mean(s, x), 5);
  Expect("min", Min(s, x), 0);
  Expect("sum", Sum(s, x), 15);
  Expect("cat", Cat(s, {x, x}), 4);
  Expect("copy", Copy(s, x, DType::kInt8), 4);
  Expect("fill", Fill(s, 6, DType::kBFloat16, {2}), 6);
  Expect("stack", Stack(s, {x, x}, 1), 4);
  Expect("to_host", ToHost(s, x), 4);
}

}  // namespace
}  // namespace gemops

int main() {
  gemops::CallEach();
  return gemops::failures;
}
