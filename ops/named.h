#ifndef GEMOPS_OPS_NAMED_H_
#define GEMOPS_OPS_NAMED_H_

#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace gemops {

// An error with "name: " before its message; OK stays OK.
absl::Status Named(std::string_view name, absl::Status status);

template <class T>
absl::StatusOr<T> Named(std::string_view name, absl::StatusOr<T> result) {
  if (result.ok()) return result;
  return Named(name, std::move(result).status());
}

}  // namespace gemops

#endif  // GEMOPS_OPS_NAMED_H_
