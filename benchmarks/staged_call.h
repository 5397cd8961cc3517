#ifndef GEMOPS_BENCHMARKS_STAGED_CALL_H_
#define GEMOPS_BENCHMARKS_STAGED_CALL_H_

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gemops/ops/op.h"
#include "gemops/ops/tensor.h"

namespace gemops::benchmarks {

// Stored elements, and the view of them that an op sees.
struct Input {
  DType dtype;
  int64_t stored;
  int64_t offset;
  DimSpan sizes;
  DimSpan strides;
  // The first elements. The rest repeat them.
  std::string_view period;
};

// One copy of an op's arguments, on a stream's device. A setter refuses a value
// that the parameter of that index does not take.
class StagedCall {
 public:
  StagedCall(const Op& op, Stream stream);
  // Its arguments point into it.
  StagedCall(const StagedCall&) = delete;

  absl::Status AddTensor(int index, const Input& input);
  absl::Status SetNumber(int index, const Scalar& number);
  // A number, an int, a flag or the index of a dtype.
  absl::Status SetInteger(int index, int64_t integer);
  absl::Status SetDims(int index, DimSpan dims);
  absl::Status SetWord(int index, std::string_view word);

  // Runs the op into new tensors, and drops them.
  absl::Status Run() const;
  // The same, but returns their bytes. With `check`, compares a sample of them
  // with the reference.
  absl::StatusOr<int64_t> RunFirst(bool check) const;

 private:
  using Results = std::array<Tensor, 4>;

  // The arguments, with tensors in one kind of memory.
  struct Side {
    std::array<Argument, kMaxArguments> arguments;
    std::array<std::vector<View>, kMaxArguments> views;
    std::vector<Tensor> memory;
  };

  Parameter::Type TypeOf(int index) const;
  absl::Status Set(int index, bool suits, const Argument& argument);
  void AddView(int index, const Input& input, const View& memory, Side& side);
  absl::Status RunInto(Results& results) const;

  const Op& op_;
  Stream stream_;
  std::array<Dims, kMaxArguments> dims_;
  std::array<std::string, kMaxArguments> words_;
  int64_t input_elements_ = 1;
  Side host_;
  Side device_;
};

}  // namespace gemops::benchmarks

#endif  // GEMOPS_BENCHMARKS_STAGED_CALL_H_
