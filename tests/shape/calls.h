// The shape ops, as Calls.

#ifndef GEMOPS_TESTS_SHAPE_CALLS_H_
#define GEMOPS_TESTS_SHAPE_CALLS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "tests/support/array.h"
#include "tests/support/call.h"

namespace gemops::test {

Call CatOf(const std::vector<Array>& inputs, int64_t dim = 0);
Call StackOf(const std::vector<Array>& inputs, int64_t dim = 0);
// `dtype` is for the allocating form.
Call CopyOf(const Array& source, std::optional<DType> dtype = std::nullopt);
Call FillOf(Number value, DType dtype, DimSpan sizes);

}  // namespace gemops::test

#endif  // GEMOPS_TESTS_SHAPE_CALLS_H_
