// The ATen overloads of each op that libgemops.so offers, one row an op.

#include "ops.h"

#include <ATen/ops/cat_ops.h>
#include <ATen/ops/count_nonzero_ops.h>
#include <ATen/ops/div_ops.h>
#include <ATen/ops/floor_divide_ops.h>
#include <ATen/ops/max_ops.h>
#include <ATen/ops/mean_ops.h>
#include <ATen/ops/remainder_ops.h>

namespace gemops::adapter {
namespace {

struct Table {
  Table() {
    using namespace at::_ops;  // NOLINT: the rows are nothing but its names.
    Row<div_Tensor, div_Tensor_mode, div_Scalar, div_Scalar_mode, div__Tensor,
        div__Tensor_mode, div__Scalar, div__Scalar_mode, div_out, div_out_mode,
        div_Scalar_out, div_Scalar_mode_out>("div");
    Row<floor_divide, floor_divide_Scalar, floor_divide__Tensor,
        floor_divide__Scalar, floor_divide_out, floor_divide_Scalar_out>(
        "floor_divide");
    Row<remainder_Tensor, remainder_Scalar, remainder_Scalar_Tensor,
        remainder__Tensor, remainder__Scalar, remainder_Tensor_out,
        remainder_Scalar_out, remainder_Scalar_Tensor_out>("remainder");
    Row<count_nonzero, count_nonzero_dim_IntList, count_nonzero_out,
        count_nonzero_dim_IntList_out>("count_nonzero");
    Row<max, max_dim, max_unary_out, max_dim_max>("max");
    Row<mean, mean_dim, mean_dtype_out, mean_out>("mean");
    Row<cat, cat_out>("cat");
  }

  template <class... Aten>
  void Row(const char* op) {
    (overloads.push_back(OverloadOf<Aten>::Create(op)), ...);
  }

  std::vector<Overload*> overloads;
};

}  // namespace

const std::vector<Overload*>& Overloads() {
  static const Table* const table = new Table;
  return table->overloads;
}

}  // namespace gemops::adapter
