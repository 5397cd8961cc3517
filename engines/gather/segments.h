// Describes a scatter as entries to sort by destination. The entries with the
// same destination then form one segment, which is reduced and stored once.

#ifndef GEMOPS_ENGINES_GATHER_SEGMENTS_H_
#define GEMOPS_ENGINES_GATHER_SEGMENTS_H_

#include <algorithm>
#include <bit>
#include <cstdint>

#include "gemops/engines/gather/work.h"

namespace gemops::index {

// A slice is the set of table elements that one index can select from. This
// slot's strides count slices instead of bytes.
inline constexpr int kSliceSlot = kGatherSlots;

struct Segments {
  explicit Segments(const GatherWork& work)
      : position_bits(std::bit_width<uint64_t>(work.bounds.size)) {
    uint64_t slices = 1;
    for (NestAxis axis : work.iteration.loop) {
      const bool moves = axis.stride[kTableSlot] != 0;
      if (moves && axis.stride[kIndexSlot] == 0) {
        columns.Append(axis);
        continue;
      }
      if (moves) {
        axis.stride[kSliceSlot] = static_cast<int64_t>(slices);
        slices *= axis.size;
      }
      entries.Append(axis);
    }
    key_bits = position_bits + std::bit_width(slices - 1);
    entry_bits = std::bit_width<uint64_t>(entries.Count() - 1);
  }

  bool fits() const {
    return std::max(entries.Count(), columns.Count()) <= INT32_MAX &&
           key_bits + entry_bits < 64;
  }

  // `columns` has the axes along which the index is constant and the table
  // address changes. `entries` has the others, so an entry is one index and its
  // row of columns. An entry's sort key is its slice number followed by its
  // position. If the entry writes nothing, that position is `bounds.size`.
  Nest entries;
  Nest columns;
  int position_bits;
  int key_bits;
  int entry_bits;
};

}  // namespace gemops::index

#endif  // GEMOPS_ENGINES_GATHER_SEGMENTS_H_
