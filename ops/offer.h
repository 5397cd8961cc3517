// Offering a call to an external vendor, and running it on the host if the
// vendor declines. Each op's `Into` form begins with one of the macros below.
//
// An offered call runs its op up to twice more. The first pass, on a stream
// that launches nothing, checks the arguments and obtains the outputs. The
// second, only if the vendor declines, is on the CPU with copies of the
// tensors. Neither stream makes offers, so an op may call other ops.

#ifndef GEMOPS_OPS_OFFER_H_
#define GEMOPS_OPS_OFFER_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "gemops/device/status_macros.h"
#include "gemops/device/stream_internals.h"
#include "gemops/ops/op.h"

namespace gemops {

// A call in the terms of its row. It refers to what it was made from, so use it
// within one expression.
class RowCall {
 public:
  // `values` are the row's arguments and then its outputs, of which any may be
  // optional. The row is the one among `rows` with that name and that number of
  // parameters.
  template <class... Values>
  RowCall(Rows rows, std::string_view name, const Values&... values) {
    (Add(values), ...);
    Find(rows, name);
  }

  // Keeps the call from the vendor unless `is_exact`. A C++ function may take
  // more than its row can say; such a call goes straight to the host fallback.
  RowCall& If(bool is_exact) {
    is_exact_ = is_exact;
    return *this;
  }

  const Op& op() const { return *op_; }
  const Argument* arguments() const { return arguments_.data(); }
  // Null for an output that is not wanted.
  absl::Span<const Output* const> outputs() const { return outputs_; }
  bool is_exact() const { return is_exact_; }

 private:
  void Find(Rows rows, std::string_view name);

  void Add(const Argument& argument);
  void Add(std::nullopt_t);
  void Add(const View& view);
  void Add(const Operand& operand);
  void Add(const Scalar& number);
  void Add(double number);
  void Add(const int64_t& integer);
  void Add(DimSpan dims);
  void Add(const Dims& dims);
  void Add(absl::Span<const View> views);
  void Add(bool flag);
  void Add(DType dtype);
  void Add(std::string_view word);
  void Add(const char* word);
  void Add(const Output& output);
  void Add(const std::optional<Output>& output);
  void Add(const MutableView& view) { Add(static_cast<const View&>(view)); }
  template <class T>
  void Add(const std::optional<T>& value) {
    value ? Add(*value) : Add(std::nullopt);
  }
  // An int of another type would become a temporary, which dies too soon.
  void Add(int) = delete;

  const Op* op_ = nullptr;
  absl::InlinedVector<Argument, 8> arguments_;
  absl::InlinedVector<const Output*, 4> outputs_;
  bool is_exact_ = true;
};

// Gives one pass over a call its tensors: the caller's own while it is checked,
// and copies on the host for the fallback. Those last as long as the pass.
class Pass {
 public:
  virtual const View& Read(const View& view) = 0;
  virtual const MutableView& Update(const MutableView& view) = 0;
  virtual absl::Span<const View> Read(absl::Span<const View> views) = 0;
  virtual absl::Span<const View> Update(absl::Span<const View> views) = 0;
  virtual Output Write(const Output& output) = 0;
  // Waits until the tensors given so far can be used.
  virtual absl::Status Wait() = 0;

 protected:
  ~Pass() = default;
};

// What a pass takes in place of an argument. A family adds an overload, in
// namespace gemops, for each struct of its own that holds tensors.
template <class T>
  requires std::is_scalar_v<T> || std::is_same_v<T, Scalar> ||
           std::is_same_v<T, DimSpan>
T InPass(Pass&, const T& value) {
  return value;
}
inline View InPass(Pass& pass, const View& view) { return pass.Read(view); }
inline MutableView InPass(Pass& pass, const MutableView& view) {
  return pass.Update(view);
}
inline Operand InPass(Pass& pass, const Operand& operand) {
  return operand.view() != nullptr ? pass.Read(*operand.view()) : operand;
}
inline absl::Span<const View> InPass(Pass& pass, absl::Span<const View> views) {
  return pass.Read(views);
}
inline Output InPass(Pass& pass, const Output& output) {
  return pass.Write(output);
}
template <class T>
std::optional<T> InPass(Pass& pass, const std::optional<T>& value) {
  return value ? std::optional<T>(InPass(pass, *value)) : std::nullopt;
}

// Offers a call whose passes are those of its row.
absl::Status Offer(const Stream& stream, const RowCall& call);

// Offers a call whose passes `run` makes. It must hand the pass the very Output
// objects that `call` was made from.
absl::Status Offer(const Stream& stream, const RowCall& call,
                   absl::FunctionRef<absl::Status(const Stream&, Pass&)> run);

// The same, where a pass is `into(stream, arguments...)`.
template <class Into, class... Arguments>
absl::Status OfferAs(const Stream& stream, const RowCall& call, Into into,
                     const Arguments&... arguments) {
  return Offer(stream, call, [&](const Stream& own, Pass& pass) {
    const std::tuple given{own, InPass(pass, arguments)...};
    GEMOPS_RETURN_IF_ERROR(pass.Wait());
    return std::apply(into, given);
  });
}

#ifdef GEMOPS_MEMBER
namespace members {
extern const Rows GEMOPS_MEMBER;  // See GEMOPS_ROWS.
}  // namespace members
#endif

}  // namespace gemops

// Returns `offer` if `stream` is an external vendor's. Other streams pay for
// one branch, since the offer's code is out of line.
#define GEMOPS_IF_VENDOR(stream, ...)                               \
  if (::gemops::StreamInternals::makes_offers(stream)) [[unlikely]] \
  return [&]() __attribute__((cold, noinline)) { return __VA_ARGS__; }()

// The RowCall of this library's row `name`, given its arguments and outputs.
#define GEMOPS_ROW_CALL(name, ...) \
  ::gemops::RowCall(::gemops::members::GEMOPS_MEMBER, name, __VA_ARGS__)

// Begins a function that does just what the row `name` does with these
// arguments and outputs.
#define GEMOPS_OFFER(stream, name, ...) \
  GEMOPS_IF_VENDOR(                     \
      stream, ::gemops::Offer(stream, GEMOPS_ROW_CALL(name, __VA_ARGS__)))

// Begins a function that checks or accepts other things than its row does. The
// vendor sees `row`, a GEMOPS_ROW_CALL. The rest are the function itself and
// its arguments after the stream, for the passes.
#define GEMOPS_OFFER_AS(stream, row, ...) \
  GEMOPS_IF_VENDOR(stream, ::gemops::OfferAs(stream, row, __VA_ARGS__))

#endif  // GEMOPS_OPS_OFFER_H_
