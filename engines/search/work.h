// The work of the search engine, and its one loop. Free of Abseil, for nvcc.

#ifndef GEMOPS_ENGINES_SEARCH_WORK_H_
#define GEMOPS_ENGINES_SEARCH_WORK_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "gemops/device/lanes.h"

namespace gemops::search {

enum class Question : uint8_t {
  kLeft,     // The first position where the value could go.
  kRight,    // The last.
  kIsIn,     // Whether an element equals it.
  kIsNotIn,  // Whether none does.
};

// A table this short need not be sorted for kIsIn, since each element is tried.
inline constexpr int64_t kShortTable = 16;

// The type that a table has for values of type T.
template <class T>
using TableOf = std::conditional_t<
    (sizeof(T) < 4), std::conditional_t<lanes::kIsHalf<T>, float, int32_t>, T>;

// Looks up row r of `values` in row r of `table`. All arrays are dense. A test
// of membership has one row.
struct Work {
  GEMOPS_LANES bool tests_membership() const {
    return question >= Question::kIsIn;
  }

  Question question;
  DType dtype;  // Of the values, which is not bool.
  const std::byte* table;
  const std::byte* values;
  int64_t rows;
  int64_t length;      // Of a row of the table.
  int64_t count;       // Of a row of the values.
  DType result_dtype;  // Bool, int32 or int64.
  std::byte* result;
};

// Answers for N values at once, so that their loads overlap. Each is looked up
// in the row that starts at its own `rows[n]`.
//
// NaNs at the end of a row are neither above nor below a value, so a position
// then depends on which elements are probed. These are the ones that PyTorch
// probes.
template <Question kQuestion, class L, class Index, int N>
GEMOPS_LANES void Bisect(const L* const (&rows)[N], Index length,
                         const L (&values)[N], Index (&answers)[N]) {
  const auto is_before = [&](int n, Index position) -> Index {
    const L probe = rows[n][position];
    return kQuestion == Question::kLeft    ? !(probe >= values[n])
           : kQuestion == Question::kRight ? !(probe > values[n])
                                           : probe < values[n];
  };
  // How many elements from each answer on are still in question.
  Index counts[N];
  for (int n = 0; n < N; ++n) {
    answers[n] = 0;
    counts[n] = length;
  }
  if (length == 0) return;
  // The counts differ by at most 1, so none is 0 before the last step.
  for (Index most = length; most > 1; most /= 2) {
    for (int n = 0; n < N; ++n) {
      const Index half = counts[n] / 2;
      const Index moves = is_before(n, answers[n] + half);
      answers[n] += (half + 1) * moves;
      counts[n] = (counts[n] - moves) / 2;
    }
  }
  for (int n = 0; n < N; ++n) {
    answers[n] += counts[n] & is_before(n, answers[n] - (answers[n] == length));
  }
}

template <class L, class Index, int N>
GEMOPS_LANES void Answer(const Work& work, const L* const (&rows)[N],
                         const L (&values)[N], Index (&answers)[N]) {
  const auto length = static_cast<Index>(work.length);
  if (work.question == Question::kLeft) {
    return Bisect<Question::kLeft>(rows, length, values, answers);
  }
  if (work.question == Question::kRight) {
    return Bisect<Question::kRight>(rows, length, values, answers);
  }
  if (work.length <= kShortTable) {
    for (Index& answer : answers) answer = 0;
    for (Index i = 0; i < length; ++i) {
      for (int n = 0; n < N; ++n) answers[n] |= rows[0][i] == values[n];
    }
  } else {
    Bisect<Question::kIsIn>(rows, length, values, answers);
    for (int n = 0; n < N; ++n) {
      answers[n] = rows[0][answers[n] - (answers[n] == length)] == values[n];
    }
  }
  for (Index& answer : answers) answer ^= work.question == Question::kIsNotIn;
}

}  // namespace gemops::search

#endif  // GEMOPS_ENGINES_SEARCH_WORK_H_
