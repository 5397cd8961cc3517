// Other libraries' headers, which take longer to parse than most tests take to
// compile. suite.bzl precompiles this file and includes it in each test.

#ifndef GEMOPS_TESTS_SUPPORT_PRECOMPILED_H_
#define GEMOPS_TESTS_SUPPORT_PRECOMPILED_H_

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/types/span.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

#endif  // GEMOPS_TESTS_SUPPORT_PRECOMPILED_H_
