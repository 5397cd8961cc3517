#include "tests/support/call.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "gemops/ops/transfer.h"
#include "gtest/gtest.h"
#include "tests/reference/reference.h"
#include "tests/support/array.h"

namespace gemops::test {
namespace {

uint8_t* BufferOf(const Array& array) { return array.bytes().data<uint8_t>(); }

}  // namespace

Expectations Call::Expect(std::optional<DType> out) const {
  std::vector<View> views;
  views.reserve(inputs.size());
  for (const Array& input : inputs) views.push_back(input.view());
  return reference(views, out);
}

std::vector<Array> Call::BlankOutputs(Arrangement arrangement) const {
  std::vector<Array> outputs;
  for (const reference::Expected& result : Expect()) {
    outputs.push_back(Blank(result.dtype, Arrange(result.sizes, arrangement)));
  }
  return outputs;
}

std::string Call::ToString() const {
  constexpr size_t kInputsShown = 6;
  std::string text = absl::StrCat(op, " ", arguments);
  for (size_t i = 0; i < std::min(inputs.size(), kInputsShown); ++i) {
    absl::StrAppend(&text, "\n  input ", inputs[i].ToString());
  }
  return text;
}

Scalar AsScalar(Number number) {
  if (number.is_float()) return number.as<double>();
  if (number.kind() == reference::Kind::kBool) return number.as<bool>();
  return number.as<int64_t>();
}

Tensors AsTensors(absl::StatusOr<Tensor> result) {
  if (!result.ok()) return result.status();
  return Moved(*result);
}

Tensors AsTensors(absl::StatusOr<ValuesAndIndices> result) {
  if (!result.ok()) return result.status();
  return Moved(result->values, result->indices);
}

StagedCall::StagedCall(Stream stream, Call call, std::vector<Array> outputs)
    : stream_(std::move(stream)),
      call_(std::move(call)),
      outputs_(std::move(outputs)) {
  for (const Array& input : call_.inputs) input_views_.push_back(Stage(input));
  for (const Array& output : outputs_) output_views_.push_back(Stage(output));
}

Tensors StagedCall::Allocate(const Stream& stream) const {
  return call_.allocate(stream, input_views_);
}

absl::Status StagedCall::Into(const Stream& stream) const {
  const std::vector<Output> outputs(output_views_.begin(), output_views_.end());
  return call_.into(stream, input_views_, outputs);
}

std::vector<Array> StagedCall::Download() const {
  std::vector<Array> results;
  results.reserve(outputs_.size());
  for (const Array& output : outputs_) results.push_back(Download(output));
  return results;
}

absl::Status StagedCall::Verify() const {
  const Expectations expected = call_.Expect(outputs_[0].dtype());
  const std::vector<Array> results = Download();
  absl::Status status;
  for (size_t i = 0; i < results.size(); ++i) {
    status.Update(reference::Check(expected[i], results[i].view()));
  }
  status.Update(VerifyGaps(results));
  return status;
}

absl::Status StagedCall::VerifyGaps() const { return VerifyGaps(Download()); }

// Undoes the writes that were allowed; any difference left is a stray one.
absl::Status StagedCall::VerifyGaps(const std::vector<Array>& results) const {
  absl::Status status;
  for (size_t i = 0; i < results.size(); ++i) {
    const uint8_t* const before = BufferOf(outputs_[i]);
    uint8_t* const after = BufferOf(results[i]);
    for (const Array& output : outputs_) {
      if (BufferOf(output) != before) continue;
      output.ForEachElement([&](const uint8_t* element) {
        std::memcpy(after + (element - before), element,
                    SizeOf(output.dtype()));
      });
    }
    status.Update(CheckSameBytes(outputs_[i], results[i]));
  }
  return status;
}

absl::Status StagedCall::VerifyUntouched() const {
  absl::Status status;
  for (const std::vector<Array>* arrays : {&call_.inputs, &outputs_}) {
    for (const Array& array : *arrays) {
      status.Update(CheckSameBytes(array, Download(array)));
    }
  }
  return status;
}

void StagedCall::ResetOutputs() const {
  for (const Array& output : outputs_) Upload(output);
}

MutableView StagedCall::Stage(const Array& array) {
  const auto [copy, is_new] = copies_.try_emplace(BufferOf(array));
  if (is_new) {
    copy->second =
        Tensor::Empty(stream_, kUInt8, array.bytes().sizes()).value();
    Upload(array);
  }
  return array.ViewOver(copy->second);
}

void StagedCall::Upload(const Array& array) const {
  EXPECT_EQ(TransferInto(stream_, array.bytes(), copies_.at(BufferOf(array))),
            absl::OkStatus());
}

Array StagedCall::Download(const Array& array) const {
  Array result = array.Clone();
  EXPECT_EQ(TransferInto(stream_, copies_.at(BufferOf(array)), result.bytes()),
            absl::OkStatus());
  return result;
}

absl::Status CheckSameBytes(const Array& expected, const Array& actual) {
  const uint8_t* const left = BufferOf(expected);
  const uint8_t* const right = BufferOf(actual);
  const int64_t size = expected.bytes().numel();
  if (std::memcmp(left, right, size) == 0) return absl::OkStatus();
  const uint8_t* const first = std::mismatch(left, left + size, right).first;
  return absl::InternalError(
      absl::StrCat("the buffer of ", expected.ToString(), " differs ",
                   first - static_cast<const uint8_t*>(expected.view().data()),
                   " bytes from its first element"));
}

}  // namespace gemops::test
