// The shape ops, as Calls.

#ifndef GEMOPS_TESTS_SHAPE_CALLS_H_
#define GEMOPS_TESTS_SHAPE_CALLS_H_

#include <cstdint>
#include <vector>

#include "tests/array.h"
#include "tests/call.h"

namespace gemops::test {

Call CatOf(const std::vector<Array>& inputs, int64_t dim = 0);

}  // namespace gemops::test

#endif  // GEMOPS_TESTS_SHAPE_CALLS_H_
