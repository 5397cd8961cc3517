#include "gemops/fuse/graph/builtins.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/fuse/graph/function.h"
#include "gemops/fuse/graph/views.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/dim_order.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/promote.h"

namespace gemops::fuse {
namespace {

using List = SymValue::List;
using Result = absl::StatusOr<SymValue>;

// A step that is only a shape rule.
template <ShapeRule kRule>
Result ByRule(GraphBuilder& builder, List arguments) {
  return builder.Apply(kRule, std::move(arguments));
}

// A step that copies argument kSource into the layout that kRule gives.
template <ShapeRule kRule, size_t kSource = 0>
Result CopyInto(GraphBuilder& builder, List arguments) {
  GEMOPS_DECLARE_OR_RETURN(layout, builder.Apply(kRule, arguments));
  return builder.Copy(*arguments[kSource].tensor(), *layout.tensor());
}

// A step that fills the layout that kRule gives with argument kNumber.
template <ShapeRule kRule, size_t kNumber>
Result FillInto(GraphBuilder& builder, List arguments) {
  GEMOPS_DECLARE_OR_RETURN(layout, builder.Apply(kRule, arguments));
  return builder.Fill(*arguments[kNumber].number(), *layout.tensor());
}

// copy(a, [dtype], [layout]): as PyTorch's `to` with copy=True.
absl::StatusOr<Value> CopyLayout(const StepArguments& arguments) {
  const View a = arguments.view();
  const std::string layout = arguments.has(2) ? *arguments[2].word() : "like";
  TensorSpec spec =
      layout == "like" ? SpecLike(a) : RowMajorSpec(a.dtype(), a.sizes());
  if (layout == "channels_last" && (a.rank() == 4 || a.rank() == 5)) {
    spec.strides = DenseStrides(a.sizes(), ChannelsLastOrder(a.rank()));
  } else if (layout != "like" && layout != "row_major") {
    return absl::InvalidArgumentError(
        absl::StrCat("there is no layout '", layout, "' of rank ", a.rank()));
  }
  spec.dtype = arguments.dtype(1, a.dtype());
  return LayoutOf(spec);
}

// copy_like(a, b): `b`, with the dtype, sizes and layout of `a`.
absl::StatusOr<Value> CopyLikeLayout(const StepArguments& arguments) {
  const View a = arguments.view();
  GEMOPS_RETURN_IF_ERROR(arguments.view(1).Expand(a.sizes()).status());
  return LayoutOf(SpecLike(a));
}

absl::StatusOr<Value> LayoutToFill(const Value& value, const TensorSpec& spec) {
  GEMOPS_RETURN_IF_ERROR(
      CheckFits("value", ScalarOf(*value.number()), spec.dtype));
  return LayoutOf(spec);
}

// fill(value, sizes, [dtype])
absl::StatusOr<Value> FillLayout(const StepArguments& arguments) {
  return LayoutToFill(
      arguments[0],
      RowMajorSpec(arguments.dtype(2, DType::kFloat32), arguments.dims(1)));
}

// fill_like(a, value, [dtype])
absl::StatusOr<Value> FillLikeLayout(const StepArguments& arguments) {
  TensorSpec spec = SpecLike(arguments.view());
  spec.dtype = arguments.dtype(2, spec.dtype);
  return LayoutToFill(arguments[1], spec);
}

// iota(count, [dtype]): the ints from 0 up to `count`.
absl::StatusOr<Value> IotaLayout(const StepArguments& arguments) {
  const int64_t count = arguments.integer(0);
  const DType dtype = arguments.dtype(1, DType::kInt64);
  if (dtype != DType::kInt32 && dtype != DType::kInt64) {
    return absl::UnimplementedError(
        absl::StrCat("not implemented for ", dtype));
  }
  if (count < 0) return absl::InvalidArgumentError("the count is negative");
  GEMOPS_RETURN_IF_ERROR(CheckFits("the last index", count - 1, dtype));
  return LayoutOf(RowMajorSpec(dtype, {count}));
}

Result Iota(GraphBuilder& builder, List arguments) {
  GEMOPS_DECLARE_OR_RETURN(layout,
                           builder.Apply(IotaLayout, std::move(arguments)));
  return builder.Iota(*layout.tensor());
}

// cast(a, dtype), where a tensor stands for its dtype.
Result Cast(GraphBuilder& builder, List arguments) {
  const SymValue& like = arguments[1];
  return builder.Cast(*arguments[0].tensor(),
                      like.tensor() ? like.tensor()->dtype : *like.dtype());
}

// widen(a): a half as float32, and a wider float as it is.
Result Widen(GraphBuilder& builder, List arguments) {
  const SymTensor& a = *arguments[0].tensor();
  if (IsFloating(a.dtype)) return builder.Cast(a, Widened(a.dtype));
  return absl::UnimplementedError(
      absl::StrCat("not implemented for ", a.dtype));
}

// reshape(a, sizes): a view if strides can give one, else a view of a copy.
Result Reshape(GraphBuilder& builder, List arguments) {
  GEMOPS_DECLARE_OR_RETURN(view, builder.Apply(views::TryReshape, arguments));
  if (view.tensor()) return view;
  GEMOPS_DECLARE_OR_RETURN(
      copy, CopyInto<CopyLayout>(
                builder, {arguments[0], SymValue(), std::string("row_major")}));
  return builder.Apply(views::Reshape, {copy, arguments[1]});
}

// For unslice: the layouts of the zeros before `a`, of those after it, and of
// the whole.
absl::StatusOr<Value> UnsliceLayouts(const StepArguments& arguments) {
  const View a = arguments.view();
  const Dims sizes = arguments.dims(1);
  GEMOPS_DECLARE_OR_RETURN(dim, WrapDim(arguments.integer(2), a.rank()));
  Dims part(a.sizes().begin(), a.sizes().end());
  if (a.rank() > 0 && sizes.size() == part.size()) part[dim] = sizes[dim];
  if (a.rank() == 0 || part != sizes || sizes[dim] < a.sizes()[dim]) {
    return absl::InvalidArgumentError(
        absl::StrCat("sizes ", DimsToString(a.sizes()), " are no slice of ",
                     DimsToString(sizes)));
  }
  const int64_t start = arguments.integer(3);
  const int64_t spare = sizes[dim] - a.sizes()[dim];
  const int64_t before =
      std::clamp<int64_t>(start < 0 ? start + sizes[dim] : start, 0, spare);
  Value::List layouts;
  for (const int64_t length : {before, spare - before, sizes[dim]}) {
    part[dim] = length;
    layouts.emplace_back(LayoutOf(RowMajorSpec(a.dtype(), part)));
  }
  return layouts;
}

// unslice(a, sizes, dim, [start]): zeros, with `a` as their slice from `start`.
Result Unslice(GraphBuilder& builder, List arguments) {
  GEMOPS_DECLARE_OR_RETURN(found, builder.Apply(UnsliceLayouts, arguments));
  const List& layouts = *found.list();
  const auto zeros = [&](size_t i) {
    return builder.Fill(Integer(0), *layouts[i].tensor());
  };
  const List parts = {zeros(0), arguments[0], zeros(1)};
  GEMOPS_RETURN_IF_ERROR(
      builder.Call(OpNamed("cat"), {parts, arguments[2]}).status());
  return builder.Relayout(*layouts[2].tensor());
}

// row_max(a, dims): amax with keepdim, except that an empty row gives 0.
Result RowMax(GraphBuilder& builder, List arguments) {
  const bool is_empty = ProductOf(arguments[0].tensor()->sizes) == 0;
  return builder.Call(OpNamed(is_empty ? "sum" : "amax"),
                      {arguments[0], arguments[1], Constant(true)});
}

// safe_scale(a, dims): for each row, a power of two by which to scale it so
// that no sum of its squares overflows. It is 1 for all but huge values.
Result SafeScale(GraphBuilder& builder, List arguments) {
  const SymTensor& a = *arguments[0].tensor();
  const DType dtype = Widened(a.dtype);
  const auto number = [&](double value) {
    return builder.Fill(Constant(value), {.dtype = dtype});
  };
  if (a.dtype == DType::kFloat16) return number(1);
  const bool is_wide = dtype == DType::kFloat64;
  GEMOPS_DECLARE_OR_RETURN(wide, builder.Cast(a, dtype));
  GEMOPS_DECLARE_OR_RETURN(magnitudes, builder.Call(OpNamed("abs"), {wide}));
  GEMOPS_DECLARE_OR_RETURN(greatest,
                           RowMax(builder, {magnitudes, arguments[1]}));
  GEMOPS_DECLARE_OR_RETURN(
      is_huge, builder.Call(OpNamed("gt"),
                            {greatest, Constant(is_wide ? 0x1p480 : 0x1p46)}));
  return builder.Call(
      OpNamed("where"),
      {is_huge, number(is_wide ? 0x1p-544 : 0x1p-82), number(1)});
}

// The op reads a tensor `value` of another dtype, to convert it on the host.
// Here the tensor has no memory, so the graph converts it.
Result MaskedFill(GraphBuilder& builder, List arguments) {
  if (arguments.size() == 3 && arguments[0].tensor() && arguments[2].tensor()) {
    GEMOPS_DECLARE_OR_RETURN(value,
                             Cast(builder, {arguments[2], arguments[0]}));
    arguments[2] = std::move(value);
  }
  return builder.Call(OpNamed("masked_fill"), std::move(arguments));
}

Result MakeList(GraphBuilder&, List arguments) { return arguments; }

// sizes(a)
Result Sizes(GraphBuilder&, List arguments) {
  List sizes;
  for (const SymInt& size : arguments[0].tensor()->sizes) {
    sizes.emplace_back(Integer(size));
  }
  return sizes;
}

// A function's own inputs are never built as steps.
// NOLINTNEXTLINE(performance-unnecessary-value-param): as Builtin has it.
Result ForeignInput(GraphBuilder&, List) {
  return absl::InvalidArgumentError("it belongs to another function");
}

constexpr Builtin kBuiltins[] = {
    {"cast", "ty", Cast},
    {"chunk", "tii", ByRule<views::Chunk>},
    {"copy", "tYW", CopyInto<CopyLayout>},
    {"copy_like", "tt", CopyInto<CopyLikeLayout, 1>},
    {"expand", "td", ByRule<views::Expand>},
    {"fill", "nDY", FillInto<FillLayout, 0>},
    {"fill_like", "tnY", FillInto<FillLikeLayout, 1>},
    {"flip", "ti", ByRule<views::Flip>},
    {kInputStep, "", ForeignInput},
    {"iota", "iY", Iota},
    {kListStep, "", MakeList},
    {"masked_fill", "", MaskedFill},
    {"permute", "td", ByRule<views::Permute>},
    {"reshape", "tD", Reshape},
    {"row_max", "td", RowMax},
    {"safe_scale", "td", SafeScale},
    {"select", "tii", ByRule<views::Select>},
    {"sizes", "t", Sizes},
    {"slice", "tiIII", ByRule<views::Slice>},
    {"squeeze", "td", ByRule<views::Squeeze>},
    {"transpose", "tii", ByRule<views::Transpose>},
    {"unslice", "tdiI", Unslice},
    {"unsqueeze", "ti", ByRule<views::Unsqueeze>},
    {"widen", "t", Widen},
};

}  // namespace

const Builtin* FindBuiltin(std::string_view name) {
  const auto* found = std::ranges::find(kBuiltins, name, &Builtin::name);
  return found != std::end(kBuiltins) ? found : nullptr;
}

}  // namespace gemops::fuse
