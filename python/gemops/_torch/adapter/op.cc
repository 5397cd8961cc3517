#include "op.h"

#include <c10/util/Exception.h>

#include <algorithm>
#include <string_view>

#include "generated.inc"
#include "objections.h"

namespace gemops::adapter {
namespace {

constexpr Op kOps[] = {GEMOPS_OPS};

static_assert(std::ranges::all_of(kOps, [](const Op& op) {
  return op.parameter_count <= kMaxArguments && op.output_count <= kMaxResults;
}));

}  // namespace

Op LoadOp(size_t row) {
  Op op = kOps[row];
  op.strides_vary_by_version =
      std::string_view(op.name) == "native_group_norm_backward";
  SetObjection(op);
  TORCH_CHECK(
      gemops_find_op(op.name, op.output_count, &op.function) == GEMOPS_OK,
      "gemops: ", gemops_last_error());
  return op;
}

Op LoadOp(std::string_view name) {
  return LoadOp(std::ranges::find(kOps, name, &Op::name) - kOps);
}

}  // namespace gemops::adapter
