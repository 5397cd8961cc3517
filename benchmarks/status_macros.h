#ifndef GEMOPS_BENCHMARKS_STATUS_MACROS_H_
#define GEMOPS_BENCHMARKS_STATUS_MACROS_H_

#include <utility>

#include "absl/status/status.h"

#define RETURN_IF_ERROR(expression)                                   \
  do {                                                                \
    if (absl::Status error = (expression); !error.ok()) return error; \
  } while (false)

// `target` may be a declaration. Expands to several statements.
#define ASSIGN_OR_RETURN(target, expression) \
  ASSIGN_OR_RETURN_AT(__LINE__, target, expression)
#define ASSIGN_OR_RETURN_AT(line, target, expression) \
  ASSIGN_OR_RETURN_AS(line, target, expression)
#define ASSIGN_OR_RETURN_AS(line, target, expression)     \
  auto result_##line = (expression);                      \
  if (!result_##line.ok()) return result_##line.status(); \
  target = *std::move(result_##line)

#endif  // GEMOPS_BENCHMARKS_STATUS_MACROS_H_
