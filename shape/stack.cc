#include "gemops/shape/stack.h"

#include <optional>

#include "gemops/ops/checks.h"
#include "gemops/ops/declare.h"
#include "gemops/shape/concatenate.h"

namespace gemops {

absl::Status StackInto(const Stream& stream, absl::Span<const View> inputs,
                       int64_t dim, const Output& out) {
  GEMOPS_OFFER(stream, "stack", inputs, dim, out);
  return Named("stack", shape::Stack(stream, inputs, dim, out));
}

absl::StatusOr<Tensor> Stack(const Stream& stream,
                             absl::Span<const View> inputs, int64_t dim) {
  return internal::IntoNew(stream, [&](const Output& out) {
    return StackInto(stream, inputs, dim, out);
  });
}

namespace {

absl::Status StackList(const Stream& stream, const ViewList& inputs,
                       std::optional<int64_t> dim, const Output& out) {
  return Named("stack", shape::Stack(stream, inputs, dim.value_or(0), out));
}

}  // namespace

GEMOPS_ROWS(Declare<StackList>("stack(inputs, dim)",
                               {.family = Family::kShape}))

}  // namespace gemops
