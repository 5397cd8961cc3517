// An update as entries to sort, so that those for one place make a segment.

#ifndef GEMOPS_ENGINES_GATHER_SEGMENTS_H_
#define GEMOPS_ENGINES_GATHER_SEGMENTS_H_

#include <algorithm>
#include <bit>
#include <cstdint>

#include "gemops/engines/gather/lookup.h"

namespace gemops::index {

// Its "strides" number the lines of the table, along which the index picks.
inline constexpr int kLineSlot = kLookupSlots;

struct Segments {
  explicit Segments(const Lookup& lookup)
      : position_bits(std::bit_width<uint64_t>(lookup.bounds.size)) {
    uint64_t lines = 1;
    for (NestAxis axis : lookup.iteration.loop) {
      const bool moves = axis.stride[kTableSlot] != 0;
      if (moves && axis.stride[kIndexSlot] == 0) {
        columns.Append(axis);
        continue;
      }
      if (moves) {
        axis.stride[kLineSlot] = static_cast<int64_t>(lines);
        lines *= axis.size;
      }
      entries.Append(axis);
    }
    key_bits = position_bits + std::bit_width(lines - 1);
    entry_bits = std::bit_width<uint64_t>(entries.Count() - 1);
  }

  bool fits() const {
    return std::max(entries.Count(), columns.Count()) <= INT32_MAX &&
           key_bits + entry_bits < 64;
  }

  // An entry has one index for all of the columns. Its key is its line and then
  // its position, which is the table's size if it writes nothing.
  Nest entries;
  Nest columns;
  int position_bits;
  int key_bits;
  int entry_bits;
};

}  // namespace gemops::index

#endif  // GEMOPS_ENGINES_GATHER_SEGMENTS_H_
