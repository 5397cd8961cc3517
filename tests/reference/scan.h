// The reference for running results, in long double, and for sorts.

#ifndef GEMOPS_TESTS_REFERENCE_SCAN_H_
#define GEMOPS_TESTS_REFERENCE_SCAN_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "tests/reference/reference.h"

namespace gemops::reference {

Expected Cumsum(const View& x, int64_t dim, std::optional<DType> dtype);
Expected Cumprod(const View& x, int64_t dim, std::optional<DType> dtype);
Expected Logcumsumexp(const View& x, int64_t dim);

// These give values, and then positions.
std::vector<Expected> RunningExtremum(End end, const View& x, int64_t dim);
std::vector<Expected> Sorted(const View& x, int64_t dim, bool descending,
                             std::optional<int64_t> k = std::nullopt);

}  // namespace gemops::reference

#endif  // GEMOPS_TESTS_REFERENCE_SCAN_H_
