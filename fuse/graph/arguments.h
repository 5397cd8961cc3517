// Reading a step's Values as the arguments of an op, or of a built-in step.

#ifndef GEMOPS_FUSE_GRAPH_ARGUMENTS_H_
#define GEMOPS_FUSE_GRAPH_ARGUMENTS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <forward_list>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "gemops/fuse/graph/value.h"
#include "gemops/ops/op.h"

namespace gemops::fuse {

// The arguments for an op's row. They refer to the Values that they are read
// from, and to this object.
class OpArguments {
 public:
  OpArguments() = default;
  OpArguments(const OpArguments&) = delete;
  OpArguments& operator=(const OpArguments&) = delete;

  // Checks each value against its parameter. The last ones may be missing, if
  // they have defaults. `locate` gives a tensor its address.
  absl::Status Read(const Op& op, absl::Span<const Value> values,
                    absl::FunctionRef<View(const TensorRef&)> locate);

  const Argument* data() const { return arguments_.data(); }

 private:
  std::optional<Argument> Convert(
      const Value& value, Parameter::Type type,
      absl::FunctionRef<View(const TensorRef&)> locate);

  std::array<Argument, kMaxArguments> arguments_;
  std::forward_list<View> views_;
  std::forward_list<std::vector<View>> lists_;
  std::forward_list<Dims> dims_;
};

// Checks the arguments of a built-in step. `types` has a letter for each: t for
// a tensor, n a number, i an int, d an int or a list of them, l a list, y a
// dtype or a tensor that has it, and w a word. One in upper case may be
// missing.
absl::Status CheckTypes(std::string_view types,
                        absl::Span<const SymValue> values);

// A built-in step's arguments in one call, once CheckTypes() has accepted them.
class StepArguments {
 public:
  explicit StepArguments(absl::Span<const Value> values) : values_(values) {}

  bool has(size_t i) const {
    return i < values_.size() && values_[i].is_given();
  }
  const Value& operator[](size_t i) const { return values_[i]; }

  // A placeholder for a tensor.
  View view(size_t i = 0) const { return Placeholder(*values_[i].tensor()); }
  Dims dims(size_t i) const;
  int64_t integer(size_t i, int64_t otherwise = 0) const {
    return has(i) ? values_[i].number()->bits : otherwise;
  }
  DType dtype(size_t i, DType otherwise) const;

 private:
  absl::Span<const Value> values_;
};

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_GRAPH_ARGUMENTS_H_
