// Masks, counts, searches and bags.

#ifndef GEMOPS_TESTS_REFERENCE_SELECTION_H_
#define GEMOPS_TESTS_REFERENCE_SELECTION_H_

#include <cstdint>
#include <optional>

#include "gemops/index/combine.h"
#include "tests/reference/reference.h"

namespace gemops::reference {

Expected Nonzero(const View& input);
Expected MaskedSelect(const View& input, const View& mask);
Expected MaskedScatter(const View& input, const View& mask, const View& source);
Expected RepeatInterleave(const View& repeats);
Expected Bincount(const View& input, const std::optional<View>& weights,
                  int64_t minlength);
// It counts the elements that go before a value, so they may be in any order.
Expected Searchsorted(const View& rows, const Operand& values, bool right,
                      DType result);
Expected Isin(const Operand& elements, const Operand& tests, bool invert);
// The combination is kSum, kMean or kMax.
Expected EmbeddingBag(const View& weight, const View& indices,
                      const View& offsets, Combine combine,
                      const std::optional<View>& factors, int64_t padding);

}  // namespace gemops::reference

#endif  // GEMOPS_TESTS_REFERENCE_SELECTION_H_
