#include "gemops/shape/cat.h"

#include <optional>

#include "gemops/ops/checks.h"
#include "gemops/ops/declare.h"
#include "gemops/shape/concatenate.h"

namespace gemops {

absl::Status CatInto(const Stream& stream, absl::Span<const View> inputs,
                     int64_t dim, const Output& out) {
  GEMOPS_OFFER(stream, "cat", inputs, dim, out);
  return Named("cat", shape::Concatenate(stream, inputs, dim, out));
}

absl::StatusOr<Tensor> Cat(const Stream& stream, absl::Span<const View> inputs,
                           int64_t dim) {
  return internal::IntoNew(stream, [&](const Output& out) {
    return CatInto(stream, inputs, dim, out);
  });
}

namespace {

absl::Status CatList(const Stream& stream, const ViewList& inputs,
                     std::optional<int64_t> dim, const Output& out) {
  return Named("cat", shape::Concatenate(stream, inputs, dim.value_or(0), out));
}

}  // namespace

GEMOPS_ROWS(Declare<CatList>("cat(inputs, dim)",
                             {.family = Family::kShape, .infers = true}))

}  // namespace gemops
