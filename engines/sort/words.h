// Sorting on the CPU, by Highway's VQSort. That is not stable, so where ties
// matter a word has a key in its upper bits and a position in its lower bits.

#ifndef GEMOPS_ENGINES_SORT_WORDS_H_
#define GEMOPS_ENGINES_SORT_WORDS_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "gemops/device/stream.h"

namespace gemops::sort {

// A Word is uint16_t, uint32_t, uint64_t or this.
using Word128 = __uint128_t;

// Leaves the least `count` words at the front, in ascending order.
template <class Word>
void SortFirst(absl::Span<Word> words, size_t count);

// Sorts all the words. If there are many, it uses the stream's threads, and
// scratch memory a little larger than the words.
template <class Word>
absl::Status SortInParallel(const Stream& stream, absl::Span<Word> words);

}  // namespace gemops::sort

#endif  // GEMOPS_ENGINES_SORT_WORDS_H_
