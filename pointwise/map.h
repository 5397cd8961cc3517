// The front end that all pointwise ops share: validate, plan, launch.

#ifndef GEMOPS_POINTWISE_MAP_H_
#define GEMOPS_POINTWISE_MAP_H_

#include <string_view>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/declare.h"  // IWYU pragma: export
#include "gemops/ops/kernel.h"
#include "gemops/ops/map/sheet.h"
#include "gemops/pointwise/operand.h"

namespace gemops::pointwise {

// A row of a sheet, as the front end needs it.
struct Row {
  MapRules rules;
  Kernel kernel;
  ArgumentNames arguments;
  // As in Arithmetic.
  std::string_view sheet;
  std::string_view functor;
};

// `row`, but laying out new results in another order.
inline Row InOrder(Row row, Order order) {
  row.rules.order = order;
  return row;
}

// Applies `row` to its operands and then its parameters. `name` is the op's,
// for errors. `second` is for a row with two outputs.
absl::Status Map(std::string_view name, const Row& row, const Stream& stream,
                 absl::Span<const Operand> arguments, const Output& out,
                 const Output* second = nullptr);

// The operand's own dtype: bool, int64 or float64 for a number.
inline DType DTypeOf(const Operand& operand) {
  return operand.view() ? operand.view()->dtype() : operand.scalar().dtype();
}

inline constexpr OpFacts kOnAnyDType = {.family = Family::kPointwise};
inline constexpr OpFacts kOnNumbers = {Family::kPointwise, kNumberDTypes};
inline constexpr OpFacts kOnFloats = {Family::kPointwise, kFloatDTypes};

}  // namespace gemops::pointwise

#endif  // GEMOPS_POINTWISE_MAP_H_
