// The ops that the C boundary offers, one row each.

#include "python/core/ops.h"

#include "gemops/gemops.h"
#include "python/core/arguments.h"
#include "python/gemops/adapter/c_api.h"

namespace gemops::python {
namespace {

#define GEMOPS_ROW(name, call) {name, [](Arguments& a) { return call; }}

constexpr GemopsOp kOps[] = {
    GEMOPS_ROW("div", DivInto(a.stream(), a.operand(0), a.operand(1),
                              a.rounding(), a.out())),
    GEMOPS_ROW("floor_divide",
               FloorDivInto(a.stream(), a.operand(0), a.operand(1), a.out())),
    GEMOPS_ROW("remainder",
               RemainderInto(a.stream(), a.operand(0), a.operand(1), a.out())),
    GEMOPS_ROW("count_nonzero",
               CountNonzeroInto(a.stream(), a.input(), a.dims(), a.out())),
    GEMOPS_ROW("max", a.dim() ? MaxInto(a.stream(), a.input(), *a.dim(),
                                        a.keepdim(), a.out(0), a.out(1))
                              : MaxInto(a.stream(), a.input(), a.out())),
    GEMOPS_ROW("mean", MeanInto(a.stream(), a.input(), a.dims(), a.keepdim(),
                                a.dtype(), a.out())),
    GEMOPS_ROW("cat", CatInto(a.stream(), a.inputs(), *a.dim(), a.out())),
};

#undef GEMOPS_ROW

}  // namespace
}  // namespace gemops::python

const GemopsOp* GemopsFindOp(const char* name) {
  for (const GemopsOp& op : gemops::python::kOps) {
    if (op.name == name) return &op;
  }
  return nullptr;
}
