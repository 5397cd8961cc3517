// The front end that all pointwise ops share: validate, plan, launch.

#ifndef GEMOPS_POINTWISE_MAP_H_
#define GEMOPS_POINTWISE_MAP_H_

#include <string_view>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "gemops/engines/map/op_group.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/declare.h"  // IWYU pragma: export
#include "gemops/ops/kernel.h"
#include "gemops/pointwise/operand.h"

namespace gemops::pointwise {

// One functor of an op group, as the front end needs it.
struct Functor {
  MapRules rules;
  OpKernel kernel;
  ArgumentNames arguments;
  // As in Arithmetic.
  std::string_view file;
  std::string_view name;
};

// `functor`, but laying out new results in another order.
inline Functor InOrder(Functor functor, Order order) {
  functor.rules.order = order;
  return functor;
}

// Applies `functor` to its operands and then its parameters. `name` is the
// op's, for errors. `second` is for a functor with two outputs.
absl::Status Map(std::string_view name, const Functor& functor,
                 const Stream& stream, absl::Span<const Operand> arguments,
                 const Output& out, const Output* second = nullptr);

// Offers an external vendor a call of `op`, which takes only operands.
absl::Status OfferMap(const Op& op, const Stream& stream,
                      absl::Span<const Operand> arguments,
                      absl::Span<const Output> outputs);

// The operand's own dtype: bool, int64 or float64 for a number.
inline DType DTypeOf(const Operand& operand) {
  return operand.view() ? operand.view()->dtype() : operand.scalar().dtype();
}

inline constexpr OpFacts kOnAnyDType = {.family = Family::kPointwise};
inline constexpr OpFacts kOnNumbers = {Family::kPointwise, kNumberDTypes};
inline constexpr OpFacts kOnFloats = {Family::kPointwise, kFloatDTypes};

}  // namespace gemops::pointwise

#endif  // GEMOPS_POINTWISE_MAP_H_
