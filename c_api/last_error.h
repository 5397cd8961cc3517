// The message of the calling thread's last failure across a C boundary.

#ifndef GEMOPS_C_API_LAST_ERROR_H_
#define GEMOPS_C_API_LAST_ERROR_H_

#include <string_view>

namespace gemops::c_api {

// Fixed in size, so that even running out of memory can be reported.
inline thread_local char last_error[1024];

inline constexpr std::string_view kOutOfHostMemory = "out of host memory";

// Keeps as much of `message` as fits.
inline void SetLastError(std::string_view message) {
  last_error[message.copy(last_error, sizeof(last_error) - 1)] = '\0';
}

}  // namespace gemops::c_api

#endif  // GEMOPS_C_API_LAST_ERROR_H_
