#include "gemops/ops/named.h"

#include <string_view>

#include "absl/strings/str_cat.h"

namespace gemops {
namespace {

[[gnu::cold, gnu::noinline]] absl::Status NamedError(
    std::string_view name, const absl::Status& status) {
  absl::Status named(status.code(), absl::StrCat(name, ": ", status.message()));
  // The error may be the caller's own, from its allocator or output provider.
  status.ForEachPayload([&](std::string_view type, const auto& payload) {
    named.SetPayload(type, payload);
  });
  return named;
}

}  // namespace

absl::Status Named(std::string_view name, absl::Status status) {
  if (status.ok()) return status;
  return NamedError(name, status);
}

}  // namespace gemops
