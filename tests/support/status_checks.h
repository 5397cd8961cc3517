// Assertions on absl::Status and absl::StatusOr.

#ifndef GEMOPS_TESTS_SUPPORT_STATUS_CHECKS_H_
#define GEMOPS_TESTS_SUPPORT_STATUS_CHECKS_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "gtest/gtest.h"

#define EXPECT_OK(result) \
  EXPECT_EQ(::gemops::test::StatusOf(result), ::absl::OkStatus())
#define ASSERT_OK(result) \
  ASSERT_EQ(::gemops::test::StatusOf(result), ::absl::OkStatus())

namespace gemops::test {

inline constexpr auto kInvalidArgument = absl::StatusCode::kInvalidArgument;
inline constexpr auto kOutOfRange = absl::StatusCode::kOutOfRange;
inline constexpr auto kResourceExhausted = absl::StatusCode::kResourceExhausted;
inline constexpr auto kUnimplemented = absl::StatusCode::kUnimplemented;

// What an error's message must mention.
using Phrases = std::vector<std::string>;

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <class T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

template <class Result>
testing::AssertionResult Fails(const Result& result, absl::StatusCode code,
                               const Phrases& phrases = {}) {
  const absl::Status status = StatusOf(result);
  if (status.code() != code) {
    return testing::AssertionFailure() << "got " << status << ", not " << code;
  }
  for (const std::string& phrase : phrases) {
    if (!absl::StrContains(status.message(), phrase)) {
      return testing::AssertionFailure()
             << status << " lacks '" << phrase << "'";
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace gemops::test

#endif  // GEMOPS_TESTS_SUPPORT_STATUS_CHECKS_H_
