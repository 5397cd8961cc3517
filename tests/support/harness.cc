#include "tests/support/harness.h"

#include <cstddef>
#include <cstring>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "gemops/ops/transfer.h"
#include "tests/reference/reference.h"

namespace gemops::test {
namespace {

// Both are row-major.
absl::Status CheckLiteral(const Array& literal, const View& actual,
                          std::optional<double> tolerance) {
  // Spares the big literals a walk.
  if (actual.dtype() == literal.dtype() && actual.sizes() == literal.sizes() &&
      (actual.numel() == 0 ||
       std::memcmp(actual.data(), literal.view().data(),
                   actual.numel() * SizeOf(actual.dtype())) == 0)) {
    return absl::OkStatus();
  }
  reference::Expected expected = reference::Same(literal.view());
  expected.at = [&](DimSpan index) {
    return reference::Element{literal.Get(index), tolerance};
  };
  return reference::Check(expected, actual);
}

void ExpectIntoGives(const StagedCall& staged, const Stream& stream,
                     const std::vector<Array>& literals,
                     std::optional<double> tolerance) {
  ASSERT_OK(staged.Into(stream));
  const std::vector<Array> results = staged.Download();
  const Expectations expected = staged.call().Expect(literals[0].dtype());
  for (size_t i = 0; i < literals.size(); ++i) {
    EXPECT_OK(CheckLiteral(literals[i], results[i].view(), tolerance));
    EXPECT_OK(reference::CheckSample(expected[i], literals[i].view(), 200))
        << "the reference disagrees with the literal";
  }
  EXPECT_OK(staged.VerifyGaps());
}

Array BlankLike(const Array& array) {
  return Blank(array.dtype(), Arrange(array.sizes()));
}

void ExpectOpError(const Call& call, const absl::Status& status,
                   absl::StatusCode code, const Phrases& phrases) {
  EXPECT_TRUE(Fails(status, code, phrases));
  EXPECT_TRUE(absl::StartsWith(status.message(), call.op + ": ")) << status;
}

std::string Describe(const Call& call, const std::vector<Array>& outputs) {
  std::string text = call.ToString();
  for (const Array& output : outputs) {
    absl::StrAppend(&text, "\n  output ", output.ToString());
  }
  return text;
}

}  // namespace

void CallTest::ExpectResult(const Call& call, const Array& literal,
                            std::optional<double> tolerance) const {
  ExpectResults(call, {literal}, tolerance);
}

void CallTest::ExpectResults(const Call& call,
                             const std::vector<Array>& literals,
                             std::optional<double> tolerance) const {
  SCOPED_TRACE(call.ToString());
  std::vector<Array> outputs;
  outputs.reserve(literals.size());
  for (const Array& literal : literals) outputs.push_back(BlankLike(literal));
  const StagedCall staged(stream(), call, outputs);

  const Tensors results = staged.Allocate(stream());
  ASSERT_OK(results);
  ASSERT_EQ(results->size(), literals.size());
  for (size_t i = 0; i < literals.size(); ++i) {
    const absl::StatusOr<Tensor> result = ToHost(stream(), (*results)[i]);
    ASSERT_OK(result);
    EXPECT_OK(CheckLiteral(literals[i], *result, tolerance));
  }
  EXPECT_OK(staged.VerifyUntouched());
  ExpectIntoGives(staged, stream(), literals, tolerance);
}

void CallTest::ExpectWritten(const Call& call, const Array& literal) const {
  SCOPED_TRACE(Describe(call, {literal}));
  ExpectIntoGives(StagedCall(stream(), call, {BlankLike(literal)}), stream(),
                  {literal}, std::nullopt);
}

void CallTest::ExpectMatch(const Call& call,
                           const std::vector<Array>& outputs) const {
  if (HasFailure()) return;
  SCOPED_TRACE(Describe(call, outputs));
  const StagedCall staged(stream(), call, outputs);
  ASSERT_OK(staged.Into(stream()));
  EXPECT_OK(staged.Verify());
}

void CallTest::ExpectMatch(const Call& call, Arrangement out) const {
  ExpectMatch(call, call.BlankOutputs(out));
}

void CallTest::ExpectNewMatch(const Call& call,
                              std::optional<Dims> strides) const {
  if (HasFailure()) return;
  SCOPED_TRACE(call.ToString());
  const StagedCall staged(stream(), call);
  const Tensors results = staged.Allocate(stream());
  ASSERT_OK(results);
  const Expectations expected = call.Expect();
  for (size_t i = 0; i < expected.size(); ++i) {
    const Tensor& result = (*results)[i];
    EXPECT_EQ(result.device(), stream().device());
    EXPECT_OK(reference::Check(expected[i], ToHost(stream(), result).value()));
    if (strides.has_value()) {
      EXPECT_EQ(Format(result.strides()), Format(*strides));
    }
  }
}

void CallTest::ExpectError(const Call& call, absl::StatusCode code,
                           const Phrases& phrases) const {
  SCOPED_TRACE(call.ToString());
  const StagedCall staged(stream(), call);
  ExpectOpError(call, staged.Allocate(stream()).status(), code, phrases);

  const auto provider = [](const TensorSpec&) -> absl::StatusOr<MutableView> {
    return absl::InternalError("asked for a destination");
  };
  const std::vector<Output> outputs(call.output_count, Output(provider));
  ExpectOpError(call, call.into(stream(), staged.inputs(), outputs), code,
                phrases);
}

void CallTest::ExpectRefused(const Call& call,
                             const std::vector<Array>& outputs,
                             const Phrases& phrases) const {
  SCOPED_TRACE(Describe(call, outputs));
  const StagedCall staged(stream(), call, outputs);
  ExpectOpError(call, staged.Into(stream()), kInvalidArgument, phrases);
  EXPECT_OK(staged.VerifyUntouched());
}

}  // namespace gemops::test
