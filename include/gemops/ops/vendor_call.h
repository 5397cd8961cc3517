// One call of an op, as a vendor's Queue::Run() is offered it. docs/op-list.md
// has each op's name and parameters, and docs/ops.md what it must compute.
//
//   if (call.name() == "_softmax") {
//     return Softmax(*call["input"].tensor(), *call["dim"].integer(),
//                    *call.output(0));
//   }

#ifndef GEMOPS_OPS_VENDOR_CALL_H_
#define GEMOPS_OPS_VENDOR_CALL_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>

#include "absl/types/span.h"
#include "gemops/device/allocator.h"
#include "gemops/device/dtype.h"
#include "gemops/ops/scalar.h"
#include "gemops/ops/view.h"

namespace gemops::vendor {

// The value of one parameter. Each accessor gives null, nothing or an empty
// list if the value is of another kind, or if the caller left it to its
// default, which is that of PyTorch's op. So
// `call["dim"].integer().value_or(0)` reads an int whose default is 0.
class Argument {
 public:
  using Value =
      std::variant<std::monostate, const View*, Scalar, absl::Span<const View>,
                   int64_t, DimSpan, bool, DType, std::string_view>;

  constexpr Argument() = default;
  Argument(std::string_view name, Value value) : name_(name), value_(value) {}

  // The parameter's name.
  std::string_view name() const { return name_; }
  // Whether the caller left it to its default.
  bool is_default() const { return value_.index() == 0; }

  // A tensor on the queue's device, with any strides: zero and negative ones
  // too. Where a parameter takes a tensor or a number, this may also be one
  // element on the CPU, which must be read before Run() returns.
  const View* tensor() const { return Get<const View*>().value_or(nullptr); }
  std::optional<Scalar> number() const { return Get<Scalar>(); }
  absl::Span<const View> tensors() const { return GetList<View>(); }

  // A dim is in range, but a negative one still counts from the end.
  std::optional<int64_t> integer() const { return Get<int64_t>(); }
  DimSpan integers() const { return GetList<int64_t>(); }

  std::optional<bool> flag() const { return Get<bool>(); }
  std::optional<DType> dtype() const { return Get<DType>(); }
  // A choice by name, such as div's "floor".
  std::optional<std::string_view> word() const {
    return Get<std::string_view>();
  }

 private:
  template <class T>
  std::optional<T> Get() const {
    const T* value = std::get_if<T>(&value_);
    return value != nullptr ? std::optional(*value) : std::nullopt;
  }

  template <class T>
  absl::Span<const T> GetList() const {
    return Get<absl::Span<const T>>().value_or(absl::Span<const T>());
  }

  std::string_view name_;
  Value value_;
};

// Where one of an op's results goes.
struct Result {
  // It has the result's sizes and any strides, and does not overlap itself.
  MutableView view;
  // The dtype that the op would give a new result, which for arithmetic is what
  // the operands promote to. The caller's own `view` may have another.
  DType default_dtype;
};

// A call that has passed all of the op's checks, and has an element to write.
// An output overlaps no other argument, except that an op which can run in
// place may be given an input's very view. The call refers to its arguments,
// which end when Run() returns: copy what queued work needs.
class Call {
 public:
  Call(std::string_view name, absl::Span<const Argument> arguments,
       absl::Span<const std::optional<Result>> results, Allocator& allocator)
      : name_(name),
        arguments_(arguments),
        results_(results),
        allocator_(allocator) {}

  // The op's name in the op table. Two rows may share one if their parameters
  // differ, as max(input) and max(input, dim, keepdim) do. An op from
  // gemops_pointwise has its namespace before its name: "mine::softsign".
  std::string_view name() const { return name_; }

  // One for each parameter, in order.
  absl::Span<const Argument> arguments() const { return arguments_; }
  // The argument of that name. If the op has no such parameter, the argument
  // has an empty name and is_default().
  const Argument& operator[](std::string_view parameter) const {
    static constexpr Argument kAbsent;
    for (const Argument& argument : arguments_) {
      if (argument.name() == parameter) return argument;
    }
    return kAbsent;
  }

  // One for each of the op's outputs, in order, with nothing for one that the
  // caller does not want. An op that updates its arguments, as Adam does, may
  // have none.
  absl::Span<const std::optional<Result>> results() const { return results_; }
  // The view of one of those, or null if it is not wanted.
  const MutableView* output(size_t index) const {
    return index < results_.size() && results_[index] ? &results_[index]->view
                                                      : nullptr;
  }

  // The stream's allocator, for workspaces. Pass it the queue's
  // native_stream(). A block may be returned as soon as its work is queued.
  Allocator& allocator() const { return allocator_; }

 private:
  std::string_view name_;
  absl::Span<const Argument> arguments_;
  absl::Span<const std::optional<Result>> results_;
  Allocator& allocator_;
};

}  // namespace gemops::vendor

#endif  // GEMOPS_OPS_VENDOR_CALL_H_
