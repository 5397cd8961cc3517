#ifndef GEMOPS_C_API_FUNCTION_H_
#define GEMOPS_C_API_FUNCTION_H_

#include <cstddef>
#include <optional>

#include "gemops/c_api.h"
#include "gemops/fuse/fused.h"
#include "gemops/ops/op.h"

// Exactly one of `op` and `fused` is set.
struct gemops_function {  // NOLINT(readability-identifier-naming)
  size_t output_count;
  const gemops::Op* op;
  std::optional<gemops::fuse::Fused> fused;
};

#endif  // GEMOPS_C_API_FUNCTION_H_
