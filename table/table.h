// The table of all ops. It is a target of its own, so that only a program that
// asks for it links them all.

#ifndef GEMOPS_TABLE_TABLE_H_
#define GEMOPS_TABLE_TABLE_H_

#include <string>
#include <string_view>

#include "absl/types/span.h"
#include "gemops/ops/op.h"  // IWYU pragma: export

namespace gemops {

// Every row, by family and then by name.
absl::Span<const Op* const> AllOps();

// The row with that name and that many outputs, or null.
const Op* FindOp(std::string_view name, size_t outputs = 1);

// The rows in that order, and the dtypes in theirs, for other languages:
//
//   {"dtypes": ["bool", ...], "dlpack_codes": [6, ...],
//    "ops": [{"name": "sum", "family": "reduce", "outputs": 1,
//             "dtypes": ["bool", ...], "ints_become_floats": false,
//             "serves_pytorch": true, "tests_bits": false,
//             "parameters": [{"name": "dim", "type": "dims",
//                             "has_default": true}, ...]}, ...]}
std::string TableAsJson();

}  // namespace gemops

#endif  // GEMOPS_TABLE_TABLE_H_
