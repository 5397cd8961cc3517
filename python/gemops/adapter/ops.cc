// The ATen overloads of each op that libgemops.so offers, one row an op.

#include "ops.h"

#include <ATen/ops/abs_ops.h>
#include <ATen/ops/add_ops.h>
#include <ATen/ops/all_ops.h>
#include <ATen/ops/amax_ops.h>
#include <ATen/ops/amin_ops.h>
#include <ATen/ops/any_ops.h>
#include <ATen/ops/argmax_ops.h>
#include <ATen/ops/argmin_ops.h>
#include <ATen/ops/cat_ops.h>
#include <ATen/ops/count_nonzero_ops.h>
#include <ATen/ops/div_ops.h>
#include <ATen/ops/exp_ops.h>
#include <ATen/ops/floor_divide_ops.h>
#include <ATen/ops/fmod_ops.h>
#include <ATen/ops/max_ops.h>
#include <ATen/ops/maximum_ops.h>
#include <ATen/ops/mean_ops.h>
#include <ATen/ops/min_ops.h>
#include <ATen/ops/minimum_ops.h>
#include <ATen/ops/mul_ops.h>
#include <ATen/ops/neg_ops.h>
#include <ATen/ops/reciprocal_ops.h>
#include <ATen/ops/remainder_ops.h>
#include <ATen/ops/rsqrt_ops.h>
#include <ATen/ops/sqrt_ops.h>
#include <ATen/ops/stack_ops.h>
#include <ATen/ops/sub_ops.h>
#include <ATen/ops/sum_ops.h>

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
    Row<add_Tensor, add_Scalar, add__Tensor, add__Scalar, add_out,
        add_Scalar_out>("add");
    Row<sub_Tensor, sub_Scalar, sub__Tensor, sub__Scalar, sub_out,
        sub_Scalar_out>("sub");
    Row<mul_Tensor, mul_Scalar, mul__Tensor, mul__Scalar, mul_out,
        mul_Scalar_out>("mul");
    Row<fmod_Tensor, fmod_Scalar, fmod__Tensor, fmod__Scalar, fmod_Tensor_out,
        fmod_Scalar_out>("fmod");
    Row<maximum, maximum_out>("maximum");
    Row<minimum, minimum_out>("minimum");
    Row<neg, neg_, neg_out>("neg");
    Row<at::_ops::abs, abs_, abs_out>("abs");
    Row<reciprocal, reciprocal_, reciprocal_out>("reciprocal");
    Row<at::_ops::sqrt, sqrt_, sqrt_out>("sqrt");
    Row<rsqrt, rsqrt_, rsqrt_out>("rsqrt");
    Row<at::_ops::exp, exp_, exp_out>("exp");
    Row<count_nonzero, count_nonzero_dim_IntList, count_nonzero_out,
        count_nonzero_dim_IntList_out>("count_nonzero");
    Row<max, max_dim, max_unary_out, max_dim_max>("max");
    Row<any, any_dim, any_dims, any_all_out, any_out, any_dims_out>("any");
    Row<all, all_dim, all_dims, all_all_out, all_out, all_dims_out>("all");
    Row<min, min_dim, min_unary_out, min_dim_min>("min");
    Row<amax, amax_out>("amax");
    Row<amin, amin_out>("amin");
    Row<argmax, argmax_out>("argmax");
    Row<argmin, argmin_out>("argmin");
    Row<sum, sum_dim_IntList, sum_out, sum_IntList_out>("sum");
    Row<mean, mean_dim, mean_dtype_out, mean_out>("mean");
    Row<cat, cat_out>("cat");
    Row<stack, stack_out>("stack");
  }

  template <class... Aten>
  void Row(const char* op) {
    (overloads.push_back(OverloadOf<Aten>::Create(op)), ...);
  }

  std::vector<Overload*> overloads;
};

// Made while the library loads: a fork could find a lazy one half made.
const Table& table = *new Table;

}  // namespace

const std::vector<Overload*>& Overloads() { return table.overloads; }

}  // namespace gemops::adapter
