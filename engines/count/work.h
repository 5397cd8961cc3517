// The work of the count engine. Free of Abseil, for nvcc. All arrays are dense.

#ifndef GEMOPS_ENGINES_COUNT_WORK_H_
#define GEMOPS_ENGINES_COUNT_WORK_H_

#include <cstddef>
#include <cstdint>

#include "gemops/device/lanes.h"

namespace gemops::count {

// A mask is cut into tiles of this many elements. One pass counts each tile's
// true elements, a scan sums those counts, and a second pass moves the
// elements.
inline constexpr int64_t kTile = 4096;

// Bytes, of which any but 0 is true.
struct Mask {
  GEMOPS_LANES int64_t tiles() const { return (size + kTile - 1) / kTile; }

  const uint8_t* flags;
  int64_t size;
};

// Counts the true elements of each tile.
struct TileCounts {
  Mask mask;
  int64_t* counts;
};

// Pairs the j-th true element of a mask with position j of a packed array.
struct Compaction {
  enum class Kind : uint8_t {
    kPack,         // Copies from the mask's positions to the packed array.
    kUnpack,       // Copies the other way.
    kCoordinates,  // Writes the mask's positions as rows of int64.
  };
  static constexpr int kMaxRank = 64;

  // Writes the coordinates of the mask's `position` as row `j`.
  GEMOPS_LANES void StoreCoordinates(uint64_t position, int64_t j) const {
    int64_t* const row = reinterpret_cast<int64_t*>(to) + j * row_stride;
    for (int dim = rank - 1; dim > 0; --dim) {
      const uint64_t outer = position / sizes[dim];
      row[dim * column_stride] =
          static_cast<int64_t>(position - outer * sizes[dim]);
      position = outer;
    }
    row[0] = static_cast<int64_t>(position);
  }

  Kind kind;
  Mask mask;
  // For each tile, how many elements are true up to its end.
  const int64_t* ends;
  // The packed array's length. If more are true, that is out of range.
  int64_t capacity;
  int element_bytes;
  const std::byte* from;
  std::byte* to;
  // For coordinates: the strides of `to`, in elements, and the mask's sizes.
  int64_t row_stride = 0;
  int64_t column_stride = 0;
  int rank = 0;
  uint64_t sizes[kMaxRank] = {};
};

// Gives each position below `size` the number of `ends` that are at most that
// position. So with running sums of lengths, it numbers each position's run.
//
// It is out of range unless the ends ascend from 0 or more, and the last, if
// there are any, is from `least_last` to `greatest_last`.
struct Expansion {
  // Whether end number `i` is in order.
  GEMOPS_LANES bool IsValid(int64_t i) const {
    return ends[i] >= (i > 0 ? ends[i - 1] : 0) &&
           (i + 1 < count ||
            (ends[i] >= least_last && ends[i] <= greatest_last));
  }

  const int64_t* ends;
  int64_t count;
  int64_t least_last;
  int64_t greatest_last;
  DType dtype;  // Of `out`: int32 or int64.
  std::byte* out;
  int64_t size;
};

// Ints of any dtype.
struct Ints {
  DType dtype;
  const std::byte* data;
  int64_t size;
};

// Raises `*greatest` to the greatest of some ints, compared as uint64 so that a
// negative one wins.
struct Greatest {
  Ints input;
  uint64_t* greatest;
};

// Adds 1, or an element's weight, to the bin that each element names. All name
// one. A GPU adds weights in any order.
struct Histogram {
  Ints input;
  const std::byte* weights;  // Null if the bins are int64.
  DType dtype;               // Of both: int64, float32 or float64.
  std::byte* bins;
  int64_t bin_count;
};

}  // namespace gemops::count

#endif  // GEMOPS_ENGINES_COUNT_WORK_H_
