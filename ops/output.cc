#include "gemops/ops/output.h"

#include <utility>

#include "gemops/device/status_macros.h"

namespace gemops::internal {
namespace {

auto AllocateInto(const Stream& stream, Tensor& tensor) {
  return [&](const TensorSpec& spec) -> absl::StatusOr<MutableView> {
    GEMOPS_DECLARE_OR_RETURN(allocated, Tensor::Empty(stream, spec));
    tensor = std::move(allocated);
    return MutableView(tensor);
  };
}

}  // namespace

absl::StatusOr<Tensor> IntoNew(
    const Stream& stream, absl::FunctionRef<absl::Status(const Output&)> into) {
  Tensor result;
  GEMOPS_RETURN_IF_ERROR(into(AllocateInto(stream, result)));
  return result;
}

absl::StatusOr<ValuesAndIndices> IntoNew(
    const Stream& stream,
    absl::FunctionRef<absl::Status(const Output&, const Output&)> into) {
  ValuesAndIndices result;
  GEMOPS_RETURN_IF_ERROR(into(AllocateInto(stream, result.values),
                              AllocateInto(stream, result.indices)));
  return result;
}

absl::StatusOr<std::pair<Tensor, Tensor>> IntoNewPair(
    const Stream& stream,
    absl::FunctionRef<absl::Status(const Output&, const Output&)> into) {
  GEMOPS_DECLARE_OR_RETURN(both, IntoNew(stream, into));
  return std::pair(std::move(both.values), std::move(both.indices));
}

}  // namespace gemops::internal
