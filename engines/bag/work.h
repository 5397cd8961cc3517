// The work of the bag engine. Free of Abseil, for nvcc.

#ifndef GEMOPS_ENGINES_BAG_WORK_H_
#define GEMOPS_ENGINES_BAG_WORK_H_

#include <cstddef>
#include <cstdint>

#include "gemops/device/lanes.h"

namespace gemops::bag {

enum class Pooling : uint8_t { kSum, kMean, kMax };

// A long bag is summed in pieces of this many entries, which bounds the
// rounding error.
inline constexpr int64_t kPiece = 128;

// A row of the table, and the factor that it is summed with.
template <class F>
struct Entry {
  static constexpr int64_t kSkipped = -1;
  static constexpr int64_t kOutOfRange = -2;

  int64_t row;  // Or one of those.
  F factor;
};

// A bag is a run of entries, and each entry names a row of a table of floats. A
// row of the result pools one bag's rows, and is zeros if there are none. Rows
// are dense, as are all other arrays.
//
// The table's gradient is such work too, with the entries sorted by row: each
// row of the table is then a bag, which pools rows of the result's gradient.
struct Work {
  // A bag's entries. They are within bounds, whatever `ends` holds.
  GEMOPS_LANES int64_t Begin(int64_t bag) const {
    return bag > 0 ? End(bag - 1) : 0;
  }
  GEMOPS_LANES int64_t End(int64_t bag) const {
    if (bag + 1 == bags) return entries;
    return ends[bag] < 0 ? 0 : (ends[bag] < entries ? ends[bag] : entries);
  }

  // Whether a bag's end is from its beginning to the last entry's.
  GEMOPS_LANES bool HasValidEnd(int64_t bag) const {
    return bag + 1 == bags || (ends[bag] >= Begin(bag) && ends[bag] <= entries);
  }

  // Finds the entries at N positions, a step at a time for all of them, so that
  // their loads overlap. F is the type that the table is computed in.
  template <class F, int N>
  GEMOPS_LANES void FindEntries(int64_t (&positions)[N],
                                Entry<F> (&found)[N]) const {
    if (order != nullptr) {
      for (int64_t& position : positions) position = order[position];
    }
    for (int n = 0; n < N; ++n) found[n] = {indices[positions[n]], 1};
    if (weights != nullptr) {
      for (int n = 0; n < N; ++n) {
        found[n].factor = reinterpret_cast<const F*>(weights)[positions[n]];
      }
    }
    const auto is_row = [&](int64_t row) {
      return static_cast<uint64_t>(row) < static_cast<uint64_t>(rows);
    };
    if (divisors != nullptr) {
      int64_t each[N];
      for (int n = 0; n < N; ++n) {
        each[n] = is_row(found[n].row) ? divisors[found[n].row] : 1;
      }
      for (int n = 0; n < N; ++n) found[n].factor /= static_cast<F>(each[n]);
    }
    for (Entry<F>& entry : found) {
      if (!is_row(entry.row)) {
        entry.row = Entry<F>::kOutOfRange;
      } else if (entry.row == skipped_row) {
        entry.row = Entry<F>::kSkipped;
      }
    }
  }

  template <class F>
  GEMOPS_LANES Entry<F> EntryAt(int64_t position) const {
    int64_t positions[] = {position};
    Entry<F> found[1];
    FindEntries(positions, found);
    return found[0];
  }

  Pooling pooling;
  DType dtype;
  const std::byte* table;
  int64_t rows;
  int64_t row_stride;  // In elements.
  int64_t width;

  int64_t bags;
  int64_t entries;
  const int64_t* ends;  // Of all bags but the last.
  const int64_t* indices;
  // Each may be null. Entry `i` is number `order[i]` of the indices and
  // weights. Its factor is its weight, of type F, over its row's divisor.
  const int64_t* order = nullptr;
  const std::byte* weights = nullptr;
  const int64_t* divisors = nullptr;
  int64_t skipped_row = -1;  // Its entries do not count.
  int64_t skipped_bag = -1;  // Nor do this bag's.

  std::byte* result = nullptr;
  // May be null: how many entries of each bag count.
  int64_t* sizes = nullptr;
  // May be null: the bag of each entry.
  int64_t* owners = nullptr;
  // For kMax, the row of each element of the result, or -1.
  int64_t* winners = nullptr;
};

}  // namespace gemops::bag

#endif  // GEMOPS_ENGINES_BAG_WORK_H_
