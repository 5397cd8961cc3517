#include "gemops/fuse/graph/views.h"

#include <cstdint>
#include <limits>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/ops/layout.h"

namespace gemops::fuse::views {
namespace {

using Result = absl::StatusOr<Value>;

constexpr int64_t kToTheEnd = std::numeric_limits<int64_t>::max();

Result AsValue(const absl::StatusOr<View>& view) {
  GEMOPS_RETURN_IF_ERROR(view.status());
  return TensorAt(*view);
}

// `tensor` without those of `dims` that have size 1.
Result Squeezed(TensorRef tensor, DimSpan dims) {
  uint64_t named = 0;
  for (const int64_t dim : dims) {
    GEMOPS_DECLARE_OR_RETURN(axis, WrapDim(dim, tensor.rank()));
    named |= uint64_t{1} << axis;
  }
  for (int dim = tensor.rank() - 1; dim >= 0; --dim) {
    if ((named >> dim & 1) == 0 || tensor.sizes[dim] != 1) continue;
    tensor.sizes.erase(tensor.sizes.begin() + dim);
    tensor.strides.erase(tensor.strides.begin() + dim);
  }
  return tensor;
}

}  // namespace

Result Chunk(const StepArguments& arguments) {
  const View a = arguments.view();
  const int64_t count = arguments.integer(1);
  GEMOPS_DECLARE_OR_RETURN(dim, WrapDim(arguments.integer(2), a.rank()));
  if (a.rank() == 0 || count < 1 || count > kMaxNodes ||
      a.sizes()[dim] % count != 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("sizes ", DimsToString(a.sizes()), " do not make ", count,
                     " equal slices along dim ", dim));
  }
  const int64_t each = a.sizes()[dim] / count;
  Value::List slices;
  for (int64_t i = 0; i < count; ++i) {
    slices.emplace_back(TensorAt(*a.Slice(dim, i * each, (i + 1) * each)));
  }
  return slices;
}

Result Expand(const StepArguments& arguments) {
  return AsValue(arguments.view().Expand(arguments.dims(1)));
}

Result Flip(const StepArguments& arguments) {
  return AsValue(arguments.view().Flip(arguments.integer(1)));
}

Result Permute(const StepArguments& arguments) {
  return AsValue(arguments.view().Permute(arguments.dims(1)));
}

Result Select(const StepArguments& arguments) {
  const View a = arguments.view();
  const int64_t index = arguments.integer(2);
  const int64_t stop =
      index == -1 || index == kToTheEnd ? kToTheEnd : index + 1;
  GEMOPS_DECLARE_OR_RETURN(one, a.Slice(arguments.integer(1), index, stop));
  const int dim = *WrapDim(arguments.integer(1), a.rank());
  if (one.sizes()[dim] != 1) {
    return absl::OutOfRangeError(absl::StrCat(
        "index ", index, " is out of range for size ", a.sizes()[dim]));
  }
  return Squeezed(TensorAt(one), {dim});
}

Result Slice(const StepArguments& arguments) {
  return AsValue(arguments.view().Slice(
      arguments.integer(1), arguments.integer(2),
      arguments.integer(3, kToTheEnd), arguments.integer(4, 1)));
}

Result Squeeze(const StepArguments& arguments) {
  return Squeezed(*arguments[0].tensor(), arguments.dims(1));
}

Result Transpose(const StepArguments& arguments) {
  return AsValue(
      arguments.view().Transpose(arguments.integer(1), arguments.integer(2)));
}

Result Unsqueeze(const StepArguments& arguments) {
  TensorRef a = *arguments[0].tensor();
  GEMOPS_DECLARE_OR_RETURN(dim, WrapDim(arguments.integer(1), a.rank() + 1));
  a.strides = Inserted(a.strides, dim,
                       dim < a.rank() ? a.sizes[dim] * a.strides[dim] : 1);
  a.sizes = Inserted(a.sizes, dim, 1);
  return a;
}

Result Reshape(const StepArguments& arguments) {
  return AsValue(arguments.view().Reshape(arguments.dims(1)));
}

Result TryReshape(const StepArguments& arguments) {
  return Reshape(arguments).value_or(Value::List());
}

}  // namespace gemops::fuse::views
