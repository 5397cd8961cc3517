#include "c_api/function.h"

#include <cstddef>
#include <optional>

#include "absl/strings/str_cat.h"
#include "c_api/errors.h"
#include "gemops/c_api/fusion_text.h"
#include "gemops/device/status_macros.h"
#include "gemops/table/table.h"

namespace gemops::c_api {
namespace {

absl::Status Find(const char* name, size_t output_count,
                  gemops_function** function) {
  GEMOPS_RETURN_IF_ERROR(CheckPointer("function", function));
  *function = nullptr;
  GEMOPS_RETURN_IF_ERROR(CheckPointer("name", name));
  const Op* op = FindOp(name, output_count);
  if (op == nullptr) {
    return absl::NotFoundError(absl::StrCat("there is no op ", name, " with ",
                                            output_count, " output(s)"));
  }
  *function = new gemops_function{output_count, op, std::nullopt};
  return absl::OkStatus();
}

absl::Status Fuse(const char* text, gemops_function** function) {
  GEMOPS_RETURN_IF_ERROR(CheckPointer("function", function));
  *function = nullptr;
  GEMOPS_RETURN_IF_ERROR(CheckPointer("text", text));
  GEMOPS_DECLARE_OR_RETURN(fused, ParseFusion(text));
  *function = new gemops_function{fused.output_count(), nullptr, fused};
  return absl::OkStatus();
}

}  // namespace
}  // namespace gemops::c_api

using namespace gemops::c_api;  // NOLINT(google-build-using-namespace)

gemops_status gemops_find_op(const char* name, size_t output_count,
                             gemops_function** function) {
  return StatusOf([&] { return Find(name, output_count, function); });
}

gemops_status gemops_fuse(const char* text, gemops_function** function) {
  return StatusOf([&] { return Fuse(text, function); });
}

size_t gemops_output_count(const gemops_function* function) {
  return function != nullptr ? function->output_count : 0;
}

void gemops_function_destroy(gemops_function* function) { delete function; }
