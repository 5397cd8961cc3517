// Fused functions as text, which is how other languages hand them over:
//
//   2
//   silu %0
//   mul %2 %1
//   copy %3 float16 'row_major
//   sum %4 [ -1 0 ] True None
//   list %4 %5
//
// docs/c-api.md describes it.

#ifndef GEMOPS_C_API_FUSION_TEXT_H_
#define GEMOPS_C_API_FUSION_TEXT_H_

#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "gemops/fuse/fused.h"

namespace gemops::c_api {

absl::StatusOr<fuse::Fused> ParseFusion(std::string_view text);

std::optional<DType> DTypeNamed(std::string_view name);

}  // namespace gemops::c_api

#endif  // GEMOPS_C_API_FUSION_TEXT_H_
