#include "gemops/shape/stack.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/layout.h"
#include "gemops/shape/concatenate.h"

namespace gemops {
namespace {

Dims Inserted(DimSpan dims, int dim, int64_t value) {
  Dims longer;
  for (const int64_t before : dims.first(dim)) longer.push_back(before);
  longer.push_back(value);
  for (const int64_t after : dims.subspan(dim)) longer.push_back(after);
  return longer;
}

// As PyTorch does, this splits a dim of the inputs' Cat in two. Sizes so large
// that they wrap here are refused later.
Dims StackedStrides(absl::Span<const View> inputs, int dim) {
  TensorSpec joined = {};
  joined.sizes.assign(inputs[0].sizes().begin(), inputs[0].sizes().end());
  const uint64_t each = std::max<int64_t>(joined.sizes[dim], 1);
  joined.sizes[dim] = static_cast<int64_t>(each * inputs.size());
  shape::SetJoinedStrides(inputs, joined);
  return Inserted(joined.strides, dim,
                  static_cast<int64_t>(each * joined.strides[dim]));
}

absl::Status Run(const Stream& stream, absl::Span<const View> inputs,
                 int64_t dim, const Output& out) {
  GEMOPS_RETURN_IF_ERROR(shape::CheckInputs(stream, inputs));
  const View& first = inputs[0];
  GEMOPS_DECLARE_OR_RETURN(axis, WrapDim(dim, first.rank() + 1));
  absl::InlinedVector<View, 8> layers;
  layers.reserve(inputs.size());
  for (const View& input : inputs) {
    if (!SameDims(input.sizes(), first.sizes())) {
      return absl::InvalidArgumentError(absl::StrCat(
          "inputs[", layers.size(), "] has sizes ", DimsToString(input.sizes()),
          ", but inputs[0] has ", DimsToString(first.sizes())));
    }
    layers.emplace_back(input.data(), input.dtype(),
                        Inserted(input.sizes(), axis, 1),
                        Inserted(input.strides(), axis, 1), input.device());
  }
  // With fewer than four dims in the result, both layouts are row-major.
  if (axis == first.rank() || first.rank() < 3) {
    return shape::Concatenate(stream, layers, axis, out);
  }
  return shape::Concatenate(stream, layers, axis, [&](const TensorSpec& spec) {
    return out.Resolve({spec.dtype, spec.sizes, StackedStrides(inputs, axis)});
  });
}

}  // namespace

absl::Status StackInto(const Stream& stream, absl::Span<const View> inputs,
                       int64_t dim, const Output& out) {
  return Named("stack", Run(stream, inputs, dim, out));
}

absl::StatusOr<Tensor> Stack(const Stream& stream,
                             absl::Span<const View> inputs, int64_t dim) {
  return internal::IntoNew(stream, [&](const Output& out) {
    return StackInto(stream, inputs, dim, out);
  });
}

}  // namespace gemops
