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
// in the row that starts at its own `rows[n]`. Index holds twice the length.
//
// NaNs at the end of a row are neither above nor below a value, so a position
// then depends on which elements are probed. These are the ones that PyTorch
// probes.
template <Question kQuestion, class L, class Index, int N>
GEMOPS_LANES void Bisect(const L* const (&rows)[N], Index length,
                         const L (&values)[N], Index (&answers)[N]) {
  Index ends[N];
  for (int n = 0; n < N; ++n) {
    answers[n] = 0;
    ends[n] = length;
  }
  for (Index left = length; left > 0; left /= 2) {
    for (int n = 0; n < N; ++n) {
      const Index middle = (answers[n] + ends[n]) / 2;
      const L probe = rows[n][middle < length ? middle : length - 1];
      const bool is_before =
          kQuestion == Question::kLeft    ? !(probe >= values[n])
          : kQuestion == Question::kRight ? !(probe > values[n])
                                          : probe < values[n];
      // A search that is over has its middle at both of its bounds.
      const Index moves = Index{0} - (is_before & (middle < ends[n]));
      answers[n] += (middle + 1 - answers[n]) & moves;
      ends[n] = middle + ((ends[n] - middle) & moves);
    }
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
