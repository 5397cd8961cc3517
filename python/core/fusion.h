// Fused functions as text, which is how Python hands them over:
//
//   2
//   silu %0
//   mul %2 %1
//   copy %3 float16 'row_major
//   sum %4 [ -1 0 ] True None
//   list %4 %5
//
// The first line counts the inputs, and each other is a step of
// gemops/fuse/expr.h. `%n` counts inputs and then steps. The last is the
// result.

#ifndef GEMOPS_PYTHON_CORE_FUSION_H_
#define GEMOPS_PYTHON_CORE_FUSION_H_

#include <optional>
#include <string_view>

#include "gemops/fuse/fused.h"

namespace gemops::python {

// Nothing if the text is malformed.
std::optional<fuse::Fused> ParseFusion(std::string_view text);

}  // namespace gemops::python

#endif  // GEMOPS_PYTHON_CORE_FUSION_H_
