// How the CPU cuts a kernel's elements into tiles that stay in cache.
//
// A tile is a box of the kernel's axes, which the loops see as a matrix. Where
// axes are short, its rows and its columns each span several of them.

#ifndef GEMOPS_FUSE_CPU_TILING_H_
#define GEMOPS_FUSE_CPU_TILING_H_

#include <cstdint>
#include <optional>

#include "gemops/fuse/kernel/kernel.h"
#include "gemops/ops/cpu/tile.h"

namespace gemops::fuse {

// Where a tile starts along each of the kernel's axes, and how far it reaches.
// An extra axis of size 1 comes last, to pad a plane of fewer than two axes.
struct TileBox {
  Dims starts;
  Dims sizes;
};

// The rows or the columns of the tiles: some of a kernel's axes, whose
// positions are numbered as those of one axis. A tile spans the first few axes
// whole, and a part of the next.
class Side {
 public:
  // A tile gets at most `limit` positions.
  Side(const Kernel& kernel, Dims axes, int64_t limit);

  // How many positions there are in all, and in a full tile.
  int64_t count() const { return count_; }
  int64_t length() const { return unit_ * step_; }

  // The axes along which a tile has more than one position, in order.
  const Dims& spanned() const { return spanned_; }
  bool SpansAnyOf(uint64_t axes) const { return (axes & spanned_bits_) != 0; }

  // The stride between a tile's consecutive positions, given `strides` along
  // the kernel's axes. Nothing if the positions are not evenly spaced.
  std::optional<int64_t> StrideOf(const Dims& strides) const;

  int64_t tiles() const { return count_ / run_ * tiles_in_run_; }
  int64_t StartOf(int64_t tile) const {
    return tile / tiles_in_run_ * run_ + tile % tiles_in_run_ * length();
  }

  // Where piece number `index` of a reduction starts, given pieces of `piece`
  // positions. It is rounded down to where a tile can start, so a piece may be
  // empty. An index past the last piece gives count().
  int64_t StartOfPiece(int64_t index, int64_t piece) const;

  // Moves `box` to the tile that starts at `start` and stops by `end`, and
  // returns that tile's length.
  int64_t MoveTo(int64_t start, int64_t end, TileBox& box) const;

 private:
  Dims axes_;
  Dims sizes_;
  Dims spanned_;
  uint64_t spanned_bits_ = 0;
  int64_t count_ = 1;

  // A tile spans the axes before number `cut_` whole, which have `unit_`
  // positions, and reaches up to `step_` along axis `cut_`.
  size_t cut_ = 0;
  int64_t unit_ = 1;
  int64_t step_ = 1;
  // The positions of the axes up to and including `cut_`, and their tiles.
  int64_t run_ = 1;
  int64_t tiles_in_run_ = 1;
};

struct Tiling {
  explicit Tiling(const Kernel& kernel);

  cpu::Extent full_tile() const { return {rows.length(), columns.length()}; }

  int64_t bytes_per_element;  // Of memory traffic.
  // The columns lie along the kernel's inner axes, and the rows along the rest.
  // If the inner axes take several tiles of a reduction, each tile has one row.
  Side columns;
  Side rows;
  // The box of the first tile.
  TileBox first;
};

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_CPU_TILING_H_
