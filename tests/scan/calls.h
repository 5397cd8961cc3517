// Calls of the scans and the sorts.

#ifndef GEMOPS_TESTS_SCAN_CALLS_H_
#define GEMOPS_TESTS_SCAN_CALLS_H_

#include <cstdint>
#include <optional>

#include "tests/support/call.h"

namespace gemops::test {

Call CumsumOf(const Array& x, int64_t dim,
              std::optional<DType> dtype = std::nullopt);
Call CumprodOf(const Array& x, int64_t dim,
               std::optional<DType> dtype = std::nullopt);
Call LogcumsumexpOf(const Array& x, int64_t dim);
Call CummaxOf(const Array& x, int64_t dim);
Call CumminOf(const Array& x, int64_t dim);

Call SortOf(const Array& x, int64_t dim = -1, bool descending = false);
Call SortValuesOf(const Array& x, int64_t dim = -1, bool descending = false);
Call ArgsortOf(const Array& x, int64_t dim = -1, bool descending = false);
Call TopkOf(const Array& x, int64_t k, int64_t dim = -1, bool largest = true);

}  // namespace gemops::test

#endif  // GEMOPS_TESTS_SCAN_CALLS_H_
