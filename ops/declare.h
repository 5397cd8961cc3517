// Making an op's row from its `Into` form.

#ifndef GEMOPS_OPS_DECLARE_H_
#define GEMOPS_OPS_DECLARE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>

#include "absl/status/status.h"
#include "gemops/ops/offer.h"  // IWYU pragma: export
#include "gemops/ops/op.h"     // IWYU pragma: export
#include "gemops/ops/scalar.h"

namespace gemops {
namespace declare {

// How a C++ parameter of type T is typed in the table, and read from an
// Argument that holds a Held.
template <class T>
struct Passing;

template <Parameter::Type kItsType, class Held, bool kDefaults = false>
struct PassedAs {
  static constexpr Parameter::Type kType = kItsType;
  static constexpr bool kHasDefault = kDefaults;

  static decltype(auto) Read(const Argument& argument) {
    if constexpr (kDefaults) {
      const Held* held = std::get_if<Held>(&argument);
      return held != nullptr ? *held : Held();
    } else {
      return std::get<Held>(argument);
    }
  }
};

using enum Parameter::Type;

// clang-format off
template <> struct Passing<Operand> : PassedAs<kOperand, Operand> {};
template <> struct Passing<ViewList> : PassedAs<kTensors, ViewList> {};
template <> struct Passing<DimSpan> : PassedAs<kDims, DimSpan, true> {};
template <> struct Passing<bool> : PassedAs<kFlag, bool, true> {};
template <> struct Passing<DType> : PassedAs<kDType, DType> {};
template <> struct Passing<std::string_view> : PassedAs<kWord, std::string_view> {};
template <> struct Passing<View> : PassedAs<kTensor, Operand> {
  static const View& Read(const Argument& a) { return *PassedAs::Read(a).view(); }
};
template <> struct Passing<Scalar> : PassedAs<kNumber, Operand> {
  static const Scalar& Read(const Argument& a) { return PassedAs::Read(a).scalar(); }
};
template <> struct Passing<int64_t> : PassedAs<kInt, DimSpan> {
  static int64_t Read(const Argument& a) { return PassedAs::Read(a).front(); }
};
// clang-format on

// A view that a row was given, and that its op writes to.
inline MutableView Mutable(const View& view) {
  return {const_cast<void*>(view.data()), view.dtype(), view.sizes(),
          view.strides(), view.device()};
}

template <>
struct Passing<MutableView> : PassedAs<kUpdated, Operand> {
  static MutableView Read(const Argument& a) {
    return Mutable(*PassedAs::Read(a).view());
  }
};

template <class T>
struct Passing<std::optional<T>> : Passing<T> {
  static constexpr bool kHasDefault = true;

  static std::optional<T> Read(const Argument& argument) {
    if (std::holds_alternative<std::monostate>(argument)) return std::nullopt;
    return Passing<T>::Read(argument);
  }
};

template <auto kInto>
struct Function;

template <class... All, absl::Status (*kInto)(const Stream&, All...)>
struct Function<kInto> {
  static constexpr size_t kOutputs =
      (std::is_same_v<All, const Output&> + ... + 0);
  static constexpr size_t kParameters = sizeof...(All) - kOutputs;

  template <size_t kIndex>
  using At = Passing<
      std::remove_cvref_t<std::tuple_element_t<kIndex, std::tuple<All...>>>>;

  template <size_t... kIn, size_t... kOut>
  static constexpr Op Row(std::string_view signature, OpFacts facts,
                          std::index_sequence<kIn...>,
                          std::index_sequence<kOut...>) {
    const ArgumentNames names(signature);
    return {
        signature.substr(0, signature.find('(')),
        facts,
        {Parameter{names.names[kIn], At<kIn>::kType, At<kIn>::kHasDefault}...},
        kParameters,
        kOutputs,
        [](const Stream& stream, const Argument* in,
           [[maybe_unused]] const Output* out) {
          return kInto(stream, At<kIn>::Read(in[kIn])..., out[kOut]...);
        }};
  }
};

// Not constexpr, so that calling it fails the build.
void SignatureMustNameEachParameter();

}  // namespace declare

// The row of `kInto`, which takes a stream, its parameters and its outputs.
// `signature` names the op and the parameters: "sum(input, dim, keepdim)". A
// parameter has a default if it is optional, a flag or a list of dims.
template <auto kInto>
consteval Op Declare(std::string_view signature, OpFacts facts) {
  using Function = declare::Function<kInto>;
  if (ArgumentNames(signature).count != Function::kParameters) {
    declare::SignatureMustNameEachParameter();
  }
  return Function::Row(signature, facts,
                       std::make_index_sequence<Function::kParameters>(),
                       std::make_index_sequence<Function::kOutputs>());
}

// The allocating form of an op, given its `Into` form and its arguments.
template <class Into, class... Arguments>
absl::StatusOr<Tensor> Allocating(Into into, const Stream& stream,
                                  const Arguments&... arguments) {
  return internal::IntoNew(stream, [&](const Output& out) {
    return into(stream, arguments..., out);
  });
}

}  // namespace gemops

// Gives the table this file's rows. Use it once, in namespace gemops; the
// file's BUILD rule defines GEMOPS_MEMBER.
#define GEMOPS_ROWS(...)                                \
  namespace members {                                   \
  constexpr Op kOwnRows[] = {__VA_ARGS__};              \
  extern constinit const Rows GEMOPS_MEMBER = kOwnRows; \
  }

#endif  // GEMOPS_OPS_DECLARE_H_
