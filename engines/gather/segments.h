// Describes a scatter as entries to sort by destination. The entries with the
// same destination then form one segment, which is reduced and stored once.

#ifndef GEMOPS_ENGINES_GATHER_SEGMENTS_H_
#define GEMOPS_ENGINES_GATHER_SEGMENTS_H_

#include <algorithm>
#include <bit>
#include <cstdint>

#include "gemops/engines/gather/work.h"

namespace gemops::index {

// A slice is the elements of the table among which one index picks. This slot's
// strides number the slices, instead of counting bytes.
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

  // An entry has one index for all of the columns. Its key is its slice and
  // then its position, which is the table's size if it writes nothing.
  Nest entries;
  Nest columns;
  int position_bits;
  int key_bits;
  int entry_bits;
};

}  // namespace gemops::index

#endif  // GEMOPS_ENGINES_GATHER_SEGMENTS_H_
