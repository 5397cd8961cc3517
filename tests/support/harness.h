// The fixtures that run a Call on every back end.

#ifndef GEMOPS_TESTS_SUPPORT_HARNESS_H_
#define GEMOPS_TESTS_SUPPORT_HARNESS_H_

#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"                  // IWYU pragma: export
#include "tests/support/array.h"          // IWYU pragma: export
#include "tests/support/backend.h"        // IWYU pragma: export
#include "tests/support/call.h"           // IWYU pragma: export
#include "tests/support/status_checks.h"  // IWYU pragma: export

namespace gemops::test {

class CallTest : public BackendTest {
 protected:
  // Both forms of the op, and the reference, give the literal values.
  void ExpectResult(const Call& call, const Array& literal,
                    std::optional<double> tolerance = std::nullopt) const;
  void ExpectResults(const Call& call, const std::vector<Array>& literals,
                     std::optional<double> tolerance = std::nullopt) const;

  // The Into form alone gives them, so `literal` may have another dtype.
  void ExpectWritten(const Call& call, const Array& literal) const;

  // The Into form agrees with the reference, and writes nothing else. Outputs
  // may alias inputs. Does nothing once the test has failed, so that a sweep
  // reports its first failure only.
  void ExpectMatch(const Call& call, const std::vector<Array>& outputs) const;
  void ExpectMatch(const Call& call, Arrangement out = kRowMajor) const;

  // The allocating form agrees with the reference, and has `strides` if given.
  void ExpectNewMatch(const Call& call,
                      std::optional<Dims> strides = std::nullopt) const;

  // Both forms refuse the inputs, before asking for a destination.
  void ExpectError(const Call& call, absl::StatusCode code,
                   const Phrases& phrases = {}) const;

  // The Into form gives kInvalidArgument and writes nothing.
  void ExpectRefused(const Call& call, const std::vector<Array>& outputs,
                     const Phrases& phrases = {}) const;
};

// A fixture for tests of one op.
class OpTest : public CallTest, public testing::WithParamInterface<Backend> {
 protected:
  const Backend& backend() const override { return GetParam(); }
};

// A fixture for tests that run on each row of a table. A Row has a `name`.
template <class Row>
class TableTest : public CallTest,
                  public testing::WithParamInterface<std::tuple<Row, Backend>> {
 public:
  static std::string Name(
      const testing::TestParamInfo<std::tuple<Row, Backend>>& info) {
    return absl::StrCat(std::get<Row>(info.param).name, "_",
                        std::get<Backend>(info.param).name);
  }

 protected:
  const Row& row() const { return std::get<Row>(this->GetParam()); }
  const Backend& backend() const override {
    return std::get<Backend>(this->GetParam());
  }
};

}  // namespace gemops::test

// Runs an OpTest on every back end.
#define GEMOPS_ON_ALL_BACKENDS(Suite)                                          \
  INSTANTIATE_TEST_SUITE_P(, Suite,                                            \
                           ::testing::ValuesIn(::gemops::test::AllBackends()), \
                           ::testing::PrintToStringParamName())

// Runs a TableTest on every back end, for each row that `rows` generates.
#define GEMOPS_FOR_ROWS(Prefix, Suite, rows)                                  \
  INSTANTIATE_TEST_SUITE_P(                                                   \
      Prefix, Suite,                                                          \
      ::testing::Combine(rows,                                                \
                         ::testing::ValuesIn(::gemops::test::AllBackends())), \
      Suite::Name)

#endif  // GEMOPS_TESTS_SUPPORT_HARNESS_H_
