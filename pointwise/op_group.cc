// The host's share of one op group: for each op, its two functions and its row
// of the op table. See engines/map/op_group.h, and defs.bzl for the macros
// given.

#define GEMOPS_ON_HOST(Define, ...) Define(__VA_ARGS__)

#include <array>
#include <type_traits>
#include <utility>

#include "gemops/pointwise/map.h"
#include GEMOPS_HEADER

namespace gemops {
namespace compiled {
const Compiled* GEMOPS_CPU_ENTRY(int index);
const Compiled* GEMOPS_ACCELERATOR_ENTRY(int index);
}  // namespace compiled

// Users' rows have their namespace in their names, so that a vendor cannot take
// one for an op of the table.
#define GEMOPS_QUOTE(...) #__VA_ARGS__
#define GEMOPS_QUOTE_EXPANDED(...) GEMOPS_QUOTE(__VA_ARGS__)
#define GEMOPS_QUALIFIER GEMOPS_QUOTE_EXPANDED(GEMOPS_NAMESPACE) "::"

namespace {

constexpr bool kIsOurs = std::string_view(GEMOPS_QUALIFIER) == "gemops::";

template <auto kInto>
consteval Op DeclareMap(std::string_view signature, const MapRules& rules) {
  Op op = Declare<kInto>(signature,
                         {.family = Family::kPointwise,
                          .dtypes = rules.dtypes,
                          .ints_become_floats = rules.ints_become_floats});
  for (int i = 0; i < rules.conditions; ++i) {
    op.parameter_storage[i].type = Parameter::Type::kCondition;
  }
  return op;
}

// An op's functions take its operands, and then its parameters as numbers.
template <class Functor, int kIndex>
using ArgumentOf =
    const std::conditional_t<(kIndex < Functor::kInputs), Operand, Scalar>&;

}  // namespace
}  // namespace gemops

// NOLINTBEGIN(bugprone-macro-parentheses)
#define GEMOPS_LIST(...) __VA_ARGS__
#define GEMOPS_AS_ARGUMENT(Functor, index) ArgumentOf<Functor, index>
#define GEMOPS_PARAMETERS(Name, arguments)                       \
  GEMOPS_EXPAND(GEMOPS_TYPED, GEMOPS_AS_ARGUMENT, Name##Functor, \
                GEMOPS_LIST arguments)
#define GEMOPS_EXPAND(Macro, ...) Macro(__VA_ARGS__)

#define GEMOPS_DEFINE_FUNCTOR(Name, name, arguments)                         \
  extern constinit const pointwise::Functor k##Name##Functor = {             \
      Name##Functor::kRules,                                                 \
      {name, compiled::GEMOPS_CPU_ENTRY, compiled::GEMOPS_ACCELERATOR_ENTRY, \
       Name##Functor::kIndex},                                               \
      ArgumentNames(#arguments),                                             \
      GEMOPS_OP_GROUP,                                                       \
      #Name};

#define GEMOPS_DEFINE_TABLE_ROW(Name, name, arguments)                \
  template <>                                                         \
  constexpr Op kOpAt<Name##Functor::kIndex> = DeclareMap<Name##Into>( \
      kIsOurs ? name #arguments : GEMOPS_QUALIFIER name #arguments,   \
      Name##Functor::kRules);

#define GEMOPS_DEFINE_OP(Name, name, arguments)                              \
  GEMOPS_DEFINE_FUNCTOR(Name, name, arguments)                               \
  absl::Status Name##Into(const Stream& stream,                              \
                          GEMOPS_PARAMETERS(Name, arguments),                \
                          const Output& out) {                               \
    GEMOPS_IF_VENDOR(                                                        \
        stream, pointwise::OfferMap(                                         \
                    ::gemops::members::GEMOPS_MEMBER[Name##Functor::kIndex], \
                    stream, {GEMOPS_LIST arguments}, {out}));                \
    return pointwise::Map(name, k##Name##Functor, stream,                    \
                          {GEMOPS_LIST arguments}, out);                     \
  }                                                                          \
  absl::StatusOr<Tensor> Name(const Stream& stream,                          \
                              GEMOPS_PARAMETERS(Name, arguments)) {          \
    return ::gemops::internal::IntoNew(stream, [&](const Output& out) {      \
      return Name##Into(stream, GEMOPS_LIST arguments, out);                 \
    });                                                                      \
  }                                                                          \
  GEMOPS_DEFINE_TABLE_ROW(Name, name, arguments)

#define GEMOPS_DEFINE_PAIR_OP(Name, name, arguments)                         \
  GEMOPS_DEFINE_FUNCTOR(Name, name, arguments)                               \
  absl::Status Name##Into(const Stream& stream,                              \
                          GEMOPS_PARAMETERS(Name, arguments),                \
                          const Output& first, const Output& second) {       \
    GEMOPS_IF_VENDOR(                                                        \
        stream, pointwise::OfferMap(                                         \
                    ::gemops::members::GEMOPS_MEMBER[Name##Functor::kIndex], \
                    stream, {GEMOPS_LIST arguments}, {first, second}));      \
    return pointwise::Map(name, k##Name##Functor, stream,                    \
                          {GEMOPS_LIST arguments}, first, &second);          \
  }                                                                          \
  absl::StatusOr<std::pair<Tensor, Tensor>> Name(                            \
      const Stream& stream, GEMOPS_PARAMETERS(Name, arguments)) {            \
    return ::gemops::internal::IntoNewPair(                                  \
        stream, [&](const Output& first, const Output& second) {             \
          return Name##Into(stream, GEMOPS_LIST arguments, first, second);   \
        });                                                                  \
  }                                                                          \
  GEMOPS_DEFINE_TABLE_ROW(Name, name, arguments)
// NOLINTEND(bugprone-macro-parentheses)

namespace GEMOPS_NAMESPACE {

// NOLINTBEGIN(google-build-using-namespace): the op group is written in these.
using namespace ::gemops;
using namespace ::gemops::lanes;
// NOLINTEND(google-build-using-namespace)

// Op groups may share a namespace, but not this.
inline namespace GEMOPS_MEMBER {
template <int kIndex>
constexpr Op kOpAt = {};
}  // namespace GEMOPS_MEMBER

#include "gemops/engines/map/op_group-inl.h"

}  // namespace GEMOPS_NAMESPACE

namespace gemops::members {

constexpr auto kOwnRows =
    []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
      return std::array{GEMOPS_NAMESPACE::kOpAt<kIndex>...};
    }(GEMOPS_NAMESPACE::OpGroup::EachIndex());
extern constinit const Rows GEMOPS_MEMBER = kOwnRows;

}  // namespace gemops::members
