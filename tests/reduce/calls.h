// The reductions, as Calls.

#ifndef GEMOPS_TESTS_REDUCE_CALLS_H_
#define GEMOPS_TESTS_REDUCE_CALLS_H_

#include <cstdint>
#include <optional>

#include "tests/support/array.h"
#include "tests/support/call.h"

namespace gemops::test {

Call CountNonzeroOf(const Array& input, DimSpan dims = {});
Call MaxOf(const Array& input);
Call MaxAlong(const Array& input, int64_t dim, bool keepdim = false);
Call MinOf(const Array& input);
Call MinAlong(const Array& input, int64_t dim, bool keepdim = false);
Call AmaxOf(const Array& input, DimSpan dims = {}, bool keepdim = false);
Call AminOf(const Array& input, DimSpan dims = {}, bool keepdim = false);
// These two take no dim or one.
Call ArgmaxOf(const Array& input, DimSpan dims = {}, bool keepdim = false);
Call ArgminOf(const Array& input, DimSpan dims = {}, bool keepdim = false);
Call AnyOf(const Array& input, DimSpan dims = {}, bool keepdim = false);
Call AllOf(const Array& input, DimSpan dims = {}, bool keepdim = false);
Call SumOf(const Array& input, DimSpan dims = {}, bool keepdim = false,
           std::optional<DType> dtype = std::nullopt);
Call MeanOf(const Array& input, DimSpan dims = {}, bool keepdim = false,
            std::optional<DType> dtype = std::nullopt);

}  // namespace gemops::test

#endif  // GEMOPS_TESTS_REDUCE_CALLS_H_
