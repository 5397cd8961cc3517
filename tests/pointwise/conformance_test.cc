// Runs each unary and binary op of the table through its suite.

#include <vector>

#include "tests/pointwise/binary_suite.h"
#include "tests/pointwise/unary_suite.h"

namespace gemops::test {
namespace {

// An op that the reference lacks fails tests/table:table_test.
template <class Function>
std::vector<Function> Gather(int operands, auto find_reference) {
  std::vector<Function> functions;
  for (const Op* op : AllOps()) {
    if (op->facts.family == Family::kPointwise && op->outputs == 1 &&
        OperandCount(*op) == operands && find_reference(op->name) != nullptr) {
      functions.push_back({op->name});
    }
  }
  return functions;
}

GEMOPS_FOR_ROWS(Table, UnarySuite,
                testing::ValuesIn(Gather<UnaryFunction>(1,
                                                        reference::FindUnary)));
GEMOPS_FOR_ROWS(
    Table, BinarySuite,
    testing::ValuesIn(Gather<BinaryFunction>(2, reference::FindBinary)));

// The table's floor_divide stands for div with that mode.
GEMOPS_FOR_ROWS(WithArguments, BinarySuite,
                testing::Values(kAddThrice, kSubThrice, kTruncDiv));

}  // namespace
}  // namespace gemops::test
