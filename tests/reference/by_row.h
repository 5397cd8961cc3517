// The reference, for a call through the op table.

#ifndef GEMOPS_TESTS_REFERENCE_BY_ROW_H_
#define GEMOPS_TESTS_REFERENCE_BY_ROW_H_

#include <optional>
#include <vector>

#include "gemops/ops/op.h"
#include "tests/reference/reference.h"

namespace gemops::reference {

// What each output of `op.run` must be, given arguments on the host that it
// accepts, and the dtype of any first destination. Empty if the reference lacks
// the op.
std::vector<Expected> ExpectedOf(const Op& op, const Argument* arguments,
                                 std::optional<DType> out = std::nullopt,
                                 Device device = Device::Cpu());

}  // namespace gemops::reference

#endif  // GEMOPS_TESTS_REFERENCE_BY_ROW_H_
