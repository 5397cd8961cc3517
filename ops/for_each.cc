#include "gemops/ops/for_each.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/ops/batch.h"
#include "gemops/ops/named.h"

namespace gemops {
namespace {

absl::Status AtIndex(size_t index, absl::Status status) {
  if (status.ok()) return status;
  return Named(absl::StrCat("for_each: call ", index), std::move(status));
}

}  // namespace

absl::StatusOr<std::vector<Tensor>> ForEach(const Stream& stream, size_t count,
                                            CallAt call) {
  std::vector<Tensor> results;
  Batch batch(stream);
  for (size_t i = 0; i < count; ++i) {
    absl::StatusOr<Tensor> result = internal::IntoNew(
        stream, [&](const Output& out) { return call(i, batch.Into(out)); });
    GEMOPS_RETURN_IF_ERROR(AtIndex(i, result.status()));
    results.push_back(*std::move(result));
  }
  GEMOPS_RETURN_IF_ERROR(Named("for_each", batch.Run()));
  return results;
}

absl::Status ForEachInto(const Stream& stream,
                         absl::Span<const MutableView> outs, CallAt call) {
  Batch batch(stream);
  for (size_t i = 0; i < outs.size(); ++i) {
    GEMOPS_RETURN_IF_ERROR(AtIndex(i, call(i, batch.Into(outs[i]))));
  }
  return Named("for_each", batch.Run());
}

}  // namespace gemops
