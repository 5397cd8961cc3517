// For functions that return an absl::Status or an absl::StatusOr.

#ifndef GEMOPS_DEVICE_STATUS_MACROS_H_
#define GEMOPS_DEVICE_STATUS_MACROS_H_

#include <utility>

#include "absl/status/status.h"

// Returns a Status, unless it is OK.
#define GEMOPS_RETURN_IF_ERROR(expression)                              \
  do {                                                                  \
    if (absl::Status gemops_status = (expression); !gemops_status.ok()) \
        [[unlikely]] {                                                  \
      return gemops_status;                                             \
    }                                                                   \
  } while (false)

// Declares `name` as a reference to the value of a StatusOr, or returns its
// error.
#define GEMOPS_DECLARE_OR_RETURN(name, expression) \
  auto name##_or = (expression);                   \
  if (!name##_or.ok()) [[unlikely]]                \
    return std::move(name##_or).status();          \
  auto& name = *name##_or  // NOLINT(bugprone-macro-parentheses)

#endif  // GEMOPS_DEVICE_STATUS_MACROS_H_
