#ifndef GEMOPS_PYTHON_CORE_OPS_H_
#define GEMOPS_PYTHON_CORE_OPS_H_

#include <string_view>

#include "absl/status/status.h"
#include "python/core/arguments.h"

struct GemopsOp {
  std::string_view name;
  GemopsFamily family;
  absl::Status (*run)(gemops::python::Arguments& arguments);
};

#endif  // GEMOPS_PYTHON_CORE_OPS_H_
