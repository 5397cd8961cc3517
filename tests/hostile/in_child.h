#ifndef GEMOPS_TESTS_HOSTILE_IN_CHILD_H_
#define GEMOPS_TESTS_HOSTILE_IN_CHILD_H_

#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "absl/functional/function_ref.h"
#include "gtest/gtest.h"

namespace gemops::test {

// Runs `body` in a forked child, which must pass and then exit as usual.
inline void InChild(absl::FunctionRef<void()> body) {
  constexpr int kSecondsUntilDeadlocked = 120;
  std::fflush(nullptr);
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    alarm(kSecondsUntilDeadlocked);
    body();
    std::exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

}  // namespace gemops::test

#endif  // GEMOPS_TESTS_HOSTILE_IN_CHILD_H_
