// The ops that the C boundary offers, one row each.

#include "python/core/ops.h"

#include <limits>

#include "gemops/gemops.h"
#include "gemops/shape/concatenate.h"
#include "python/core/arguments.h"
#include "python/gemops/adapter/c_api.h"

namespace gemops::python {
namespace {

// Counts test bits, so they see denormals that PyTorch's comparison does not.
bool SeesFlushedDenormals(const View& input) {
  volatile float denormal = std::numeric_limits<float>::denorm_min();
  return input.device().is_cpu() && IsFloating(input.dtype()) && denormal == 0;
}

absl::Status FlushedError() {
  return absl::UnimplementedError("denormals are flushed to zero");
}

absl::Status Count(Arguments& a) {
  if (SeesFlushedDenormals(a.input())) return FlushedError();
  return CountNonzeroInto(a.stream(), a.input(), a.dims(), a.out());
}

// For these two, PyTorch takes an empty list of dims to mean none, not all.
absl::Status AnyOrAll(decltype(AnyInto)* into, Arguments& a) {
  if (SeesFlushedDenormals(a.input())) return FlushedError();
  if (!a.has_empty_dims()) {
    return into(a.stream(), a.input(), a.dims(), a.keepdim(), a.out());
  }
  Dims sizes(a.input().sizes().begin(), a.input().sizes().end());
  sizes.push_back(1);
  const absl::StatusOr<View> singles = a.input().Reshape(sizes);
  if (!singles.ok()) return singles.status();
  return into(a.stream(), *singles, {-1}, /*keepdim=*/false, a.out());
}

#define GEMOPS_ROW(family, name, call) \
  {name, family, [](Arguments& a) { return call; }}
#define GEMOPS_MAP(name, call) GEMOPS_ROW(kGemopsPointwise, name, call)
#define GEMOPS_FOLD(name, call) GEMOPS_ROW(kGemopsReduce, name, call)
#define GEMOPS_UNARY(name, Into) \
  GEMOPS_MAP(name, Into(a.stream(), a.operand(0), a.out()))
#define GEMOPS_BINARY(name, Into) \
  GEMOPS_MAP(name, Into(a.stream(), a.operand(0), a.operand(1), a.out()))

constexpr GemopsOp kOps[] = {
    GEMOPS_MAP("div", DivInto(a.stream(), a.operand(0), a.operand(1),
                              a.rounding(), a.out())),
    GEMOPS_MAP("add", AddInto(a.stream(), a.operand(0), a.operand(1), a.alpha(),
                              a.out())),
    GEMOPS_MAP("sub", SubInto(a.stream(), a.operand(0), a.operand(1), a.alpha(),
                              a.out())),
    GEMOPS_BINARY("floor_divide", FloorDivInto),
    GEMOPS_BINARY("remainder", RemainderInto),
    GEMOPS_BINARY("fmod", FmodInto),
    GEMOPS_BINARY("mul", MulInto),
    GEMOPS_BINARY("maximum", MaximumInto),
    GEMOPS_BINARY("minimum", MinimumInto),
    GEMOPS_UNARY("neg", NegInto),
    GEMOPS_UNARY("abs", AbsInto),
    GEMOPS_UNARY("reciprocal", ReciprocalInto),
    GEMOPS_UNARY("sqrt", SqrtInto),
    GEMOPS_UNARY("rsqrt", RsqrtInto),
    GEMOPS_UNARY("exp", ExpInto),
    GEMOPS_FOLD("count_nonzero", Count(a)),
    GEMOPS_FOLD("any", AnyOrAll(AnyInto, a)),
    GEMOPS_FOLD("all", AnyOrAll(AllInto, a)),
    GEMOPS_FOLD("max", a.dim() ? MaxInto(a.stream(), a.input(), *a.dim(),
                                         a.keepdim(), a.out(0), a.out(1))
                               : MaxInto(a.stream(), a.input(), a.out())),
    GEMOPS_FOLD("min", a.dim() ? MinInto(a.stream(), a.input(), *a.dim(),
                                         a.keepdim(), a.out(0), a.out(1))
                               : MinInto(a.stream(), a.input(), a.out())),
    GEMOPS_FOLD("amax", AmaxInto(a.stream(), a.input(), a.dims(), a.keepdim(),
                                 a.out())),
    GEMOPS_FOLD("amin", AminInto(a.stream(), a.input(), a.dims(), a.keepdim(),
                                 a.out())),
    GEMOPS_FOLD("argmax", ArgmaxInto(a.stream(), a.input(), a.dim(),
                                     a.keepdim(), a.out())),
    GEMOPS_FOLD("argmin", ArgminInto(a.stream(), a.input(), a.dim(),
                                     a.keepdim(), a.out())),
    GEMOPS_FOLD("sum", SumInto(a.stream(), a.input(), a.dims(), a.keepdim(),
                               a.dtype(), a.out())),
    GEMOPS_FOLD("mean", MeanInto(a.stream(), a.input(), a.dims(), a.keepdim(),
                                 a.dtype(), a.out())),
    GEMOPS_ROW(kGemopsShape, "cat", a.Join(shape::Concatenate)),
    GEMOPS_ROW(kGemopsShape, "stack", a.Join(shape::Stack)),
};

#undef GEMOPS_BINARY
#undef GEMOPS_UNARY
#undef GEMOPS_FOLD
#undef GEMOPS_MAP
#undef GEMOPS_ROW

}  // namespace
}  // namespace gemops::python

const GemopsOp* GemopsFindOp(const char* name) {
  for (const GemopsOp& op : gemops::python::kOps) {
    if (op.name == name) return &op;
  }
  return nullptr;
}

GemopsFamily GemopsFamilyOf(const GemopsOp* op) { return op->family; }
