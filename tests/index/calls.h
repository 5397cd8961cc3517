// Calls of the ops that take indices.

#ifndef GEMOPS_TESTS_INDEX_CALLS_H_
#define GEMOPS_TESTS_INDEX_CALLS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "gemops/index/combine.h"
#include "gemops/index/embedding_bag.h"
#include "tests/support/call.h"
#include "tests/support/generate.h"

namespace gemops::test {

Call EmbeddingOf(const Array& weight, const Array& indices);
Call IndexSelectOf(const Array& x, int64_t dim, const Array& index);
Call GatherOf(const Array& x, int64_t dim, const Array& index);
Call IndexOf(const Array& x, const std::vector<Array>& indices,
             const Dims& dims = {});

Call ScatterReduceOf(const Array& x, int64_t dim, const Array& index,
                     const Array& source, Combine combine,
                     bool include_self = true,
                     Ordering ordering = Ordering::kAll);
Call ScatterOf(const Array& x, int64_t dim, const Array& index, Number value);
Call ScatterAddOf(const Array& x, int64_t dim, const Array& index,
                  const Array& source, Ordering ordering = Ordering::kAll);
Call IndexAddOf(const Array& x, int64_t dim, const Array& index,
                const Array& source, Number alpha = 1,
                Ordering ordering = Ordering::kAll);
Call IndexCopyOf(const Array& x, int64_t dim, const Array& index,
                 const Array& source, Ordering ordering = Ordering::kAll);
Call IndexFillOf(const Array& x, int64_t dim, const Array& index, Number value);
Call IndexPutOf(const Array& x, const std::vector<Array>& indices,
                const Dims& dims, const Array& source, bool accumulate,
                Ordering ordering = Ordering::kAll);
Call EmbeddingBackwardOf(const Array& grad, const Array& indices, int64_t rows,
                         std::optional<int64_t> padding = std::nullopt,
                         bool averages = false);

Call NonzeroOf(const Array& x);
Call MaskedSelectOf(const Array& x, const Array& mask);
Call MaskedScatterOf(const Array& x, const Array& mask, const Array& source);
Call RepeatInterleaveOf(const Array& repeats,
                        std::optional<int64_t> size = std::nullopt);
Call BincountOf(const Array& x, const std::optional<Array>& weights = {},
                int64_t minlength = 0,
                Ordering ordering = Ordering::kArithmetic);
Call SearchsortedOf(const Array& rows, const Array& values, bool right = false,
                    DType result = kInt64,
                    const std::optional<Array>& sorter = {});
Call IsinOf(const Array& elements, const Array& tests, bool invert = false);
Call EmbeddingBagOf(const Array& weight, const Array& indices,
                    const Array& offsets, BagMode mode,
                    const std::optional<Array>& factors = {},
                    int64_t padding = -1);

// Random indices from `least` to below `size`.
Array Positions(Generator& random, const Layout& layout, int64_t size,
                DType dtype = kInt64, int64_t least = 0);

}  // namespace gemops::test

#endif  // GEMOPS_TESTS_INDEX_CALLS_H_
