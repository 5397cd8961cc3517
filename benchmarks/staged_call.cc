#include "benchmarks/staged_call.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/ops/transfer.h"
#include "tests/reference/by_row.h"

namespace gemops::benchmarks {
namespace {

using enum Parameter::Type;

absl::StatusOr<Tensor> Store(const Input& input) {
  GEMOPS_DECLARE_OR_RETURN(
      memory, Tensor::Empty(Stream(), input.dtype, {input.stored}));
  const int64_t bytes = input.stored * SizeOf(input.dtype);
  const int64_t period = std::max<int64_t>(std::ssize(input.period), 1);
  char* const data = static_cast<char*>(memory.data());
  DefaultExecutor().ParallelFor(
      (bytes + period - 1) / period, [&](int64_t begin, int64_t end) {
        for (int64_t at = begin * period; at < end * period; at += period) {
          input.period.copy(data + at, bytes - at);
        }
      });
  return std::move(memory);
}

}  // namespace

StagedCall::StagedCall(const Op& op, Stream stream)
    : op_(op), stream_(std::move(stream)) {}

Parameter::Type StagedCall::TypeOf(int index) const {
  return op_.parameters()[index].type;
}

absl::Status StagedCall::Set(int index, bool suits, const Argument& argument) {
  if (!suits) {
    return absl::InvalidArgumentError(absl::StrCat(
        op_.name, " takes no such value as ", op_.parameters()[index].name));
  }
  host_.arguments[index] = device_.arguments[index] = argument;
  return absl::OkStatus();
}

void StagedCall::AddView(int index, const Input& input, const View& memory,
                         Side& side) {
  std::vector<View>& views = side.views[index];
  views.emplace_back(static_cast<const std::byte*>(memory.data()) +
                         input.offset * SizeOf(input.dtype),
                     input.dtype, input.sizes, input.strides, memory.device());
  side.arguments[index] = TypeOf(index) == kTensors
                              ? Argument(ViewList(views))
                              : Argument(Operand(views.front()));
}

absl::Status StagedCall::AddTensor(int index, const Input& input) {
  const Parameter::Type type = TypeOf(index);
  GEMOPS_RETURN_IF_ERROR(Set(index,
                             type == kTensor || type == kOperand ||
                                 type == kCondition || type == kTensors,
                             {}));
  GEMOPS_DECLARE_OR_RETURN(stored, Store(input));
  const View* memory = &host_.memory.emplace_back(std::move(stored));
  AddView(index, input, *memory, host_);
  input_elements_ += host_.views[index].back().numel();
  if (!stream_.device().is_cpu()) {
    GEMOPS_DECLARE_OR_RETURN(copy, ToDevice(stream_, *memory));
    memory = &device_.memory.emplace_back(std::move(copy));
  }
  AddView(index, input, *memory, device_);
  return absl::OkStatus();
}

absl::Status StagedCall::SetNumber(int index, const Scalar& number) {
  return Set(index, TypeOf(index) == kOperand || TypeOf(index) == kNumber,
             Operand(number));
}

absl::Status StagedCall::SetInteger(int index, int64_t integer) {
  if (TypeOf(index) == kFlag) return Set(index, true, integer != 0);
  if (TypeOf(index) == kInt) return SetDims(index, {integer});
  if (TypeOf(index) == kDType) {
    return Set(index, true, static_cast<DType>(integer));
  }
  return SetNumber(index, integer);
}

absl::Status StagedCall::SetDims(int index, DimSpan dims) {
  dims_[index].assign(dims.begin(), dims.end());
  return Set(index,
             TypeOf(index) == kDims || TypeOf(index) == kMask ||
                 (TypeOf(index) == kInt && dims.size() == 1),
             DimSpan(dims_[index]));
}

absl::Status StagedCall::SetWord(int index, std::string_view word) {
  words_[index] = word;
  return Set(index, TypeOf(index) == kWord, std::string_view(words_[index]));
}

absl::Status StagedCall::RunInto(Results& results) const {
  const auto into = [&](Tensor& result) {
    return [&](const TensorSpec& spec) -> absl::StatusOr<MutableView> {
      GEMOPS_DECLARE_OR_RETURN(tensor, Tensor::Empty(stream_, spec));
      return result = std::move(tensor);
    };
  };
  const std::array providers = {into(results[0]), into(results[1]),
                                into(results[2]), into(results[3])};
  const Output outputs[] = {providers[0], providers[1], providers[2],
                            providers[3]};
  return op_.run(stream_, device_.arguments.data(), outputs);
}

absl::Status StagedCall::Run() const {
  Results results;
  return RunInto(results);
}

absl::StatusOr<int64_t> StagedCall::RunFirst(bool check) const {
  Results results;
  GEMOPS_RETURN_IF_ERROR(RunInto(results));
  const std::vector<reference::Expected> expected = reference::ExpectedOf(
      op_, host_.arguments.data(), std::nullopt, stream_.device());
  int64_t bytes = 0;
  for (size_t i = 0; i < op_.outputs; ++i) {
    bytes += results[i].numel() * SizeOf(results[i].dtype());
    if (!check) continue;
    // The reference is slow, so the more inputs an output element depends on,
    // the fewer are checked.
    const int64_t samples = std::clamp<int64_t>(
        (results[i].numel() << 20) / input_elements_, 4, 4096);
    GEMOPS_DECLARE_OR_RETURN(actual, ToHost(stream_, results[i]));
    GEMOPS_RETURN_IF_ERROR(
        reference::CheckSample(expected.at(i), actual, samples));
  }
  GEMOPS_RETURN_IF_ERROR(stream_.Synchronize());
  return bytes;
}

}  // namespace gemops::benchmarks
