// Turns C++ failures into a status, and the calling thread's last error.

#ifndef GEMOPS_C_API_ERRORS_H_
#define GEMOPS_C_API_ERRORS_H_

#include <cstddef>
#include <new>
#include <string_view>

#include "absl/status/status.h"
#include "gemops/c_api.h"

namespace gemops::c_api {

// Copies as much of `text` as fits before a terminating null.
template <size_t kSize>
const char* CopyText(std::string_view text, char (&buffer)[kSize]) {
  buffer[text.copy(buffer, kSize - 1)] = '\0';
  return buffer;
}

// Each sets the thread's last error and cause, and returns the status.
[[gnu::cold]] gemops_status Report(const absl::Status& error);
[[gnu::cold]] gemops_status ReportOutOfHostMemory();

// Runs `body`, which returns an absl::Status. Every C function that can fail
// does its work through this, so that std::bad_alloc never reaches C.
template <class Body>
gemops_status StatusOf(Body body) try {
  const absl::Status status = body();
  return status.ok() ? GEMOPS_OK : Report(status);
} catch (const std::bad_alloc&) {
  return ReportOutOfHostMemory();
}

[[gnu::cold]] absl::Status NullPointerError(std::string_view name);

// Refuses a null pointer, unless it points to an array of `count` 0.
template <class T>
absl::Status CheckPointer(std::string_view name, T* pointer, size_t count = 1) {
  if (pointer != nullptr || count == 0) return absl::OkStatus();
  return NullPointerError(name);
}

}  // namespace gemops::c_api

#endif  // GEMOPS_C_API_ERRORS_H_
