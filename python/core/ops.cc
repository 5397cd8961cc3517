// The ops that the C boundary offers, one row each.

#include "python/core/ops.h"

#include "gemops/gemops.h"
#include "python/core/arguments.h"
#include "python/gemops/adapter/c_api.h"

namespace gemops::python {
namespace {

// For these two, PyTorch takes an empty list of dims to mean none, not all.
absl::Status AnyOrAll(decltype(AnyInto)* into, Arguments& a) {
  if (!a.has_empty_dims()) {
    return into(a.stream(), a.input(), a.dims(), a.keepdim(), a.out());
  }
  Dims sizes(a.input().sizes().begin(), a.input().sizes().end());
  sizes.push_back(1);
  const absl::StatusOr<View> singles = a.input().Reshape(sizes);
  if (!singles.ok()) return singles.status();
  return into(a.stream(), *singles, {-1}, /*keepdim=*/false, a.out());
}

#define GEMOPS_ROW(name, call) {name, [](Arguments& a) { return call; }}
#define GEMOPS_UNARY(name, Into) \
  GEMOPS_ROW(name, Into(a.stream(), a.operand(0), a.out()))
#define GEMOPS_BINARY(name, Into) \
  GEMOPS_ROW(name, Into(a.stream(), a.operand(0), a.operand(1), a.out()))

constexpr GemopsOp kOps[] = {
    GEMOPS_ROW("div", DivInto(a.stream(), a.operand(0), a.operand(1),
                              a.rounding(), a.out())),
    GEMOPS_ROW("add", AddInto(a.stream(), a.operand(0), a.operand(1), a.alpha(),
                              a.out())),
    GEMOPS_ROW("sub", SubInto(a.stream(), a.operand(0), a.operand(1), a.alpha(),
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
    GEMOPS_ROW("count_nonzero",
               CountNonzeroInto(a.stream(), a.input(), a.dims(), a.out())),
    GEMOPS_ROW("any", AnyOrAll(AnyInto, a)),
    GEMOPS_ROW("all", AnyOrAll(AllInto, a)),
    GEMOPS_ROW("max", a.dim() ? MaxInto(a.stream(), a.input(), *a.dim(),
                                        a.keepdim(), a.out(0), a.out(1))
                              : MaxInto(a.stream(), a.input(), a.out())),
    GEMOPS_ROW("min", a.dim() ? MinInto(a.stream(), a.input(), *a.dim(),
                                        a.keepdim(), a.out(0), a.out(1))
                              : MinInto(a.stream(), a.input(), a.out())),
    GEMOPS_ROW("amax",
               AmaxInto(a.stream(), a.input(), a.dims(), a.keepdim(), a.out())),
    GEMOPS_ROW("amin",
               AminInto(a.stream(), a.input(), a.dims(), a.keepdim(), a.out())),
    GEMOPS_ROW("argmax", ArgmaxInto(a.stream(), a.input(), a.dim(), a.keepdim(),
                                    a.out())),
    GEMOPS_ROW("argmin", ArgminInto(a.stream(), a.input(), a.dim(), a.keepdim(),
                                    a.out())),
    GEMOPS_ROW("sum", SumInto(a.stream(), a.input(), a.dims(), a.keepdim(),
                              a.dtype(), a.out())),
    GEMOPS_ROW("mean", MeanInto(a.stream(), a.input(), a.dims(), a.keepdim(),
                                a.dtype(), a.out())),
    GEMOPS_ROW("cat", CatInto(a.stream(), a.inputs(), *a.dim(), a.out())),
    GEMOPS_ROW("stack", StackInto(a.stream(), a.inputs(), *a.dim(), a.out())),
};

#undef GEMOPS_BINARY
#undef GEMOPS_UNARY
#undef GEMOPS_ROW

}  // namespace
}  // namespace gemops::python

const GemopsOp* GemopsFindOp(const char* name) {
  for (const GemopsOp& op : gemops::python::kOps) {
    if (op.name == name) return &op;
  }
  return nullptr;
}
