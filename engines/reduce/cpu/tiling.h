#ifndef GEMOPS_ENGINES_REDUCE_CPU_TILING_H_
#define GEMOPS_ENGINES_REDUCE_CPU_TILING_H_

#include <cstdint>

#include "gemops/ops/iteration.h"

namespace gemops::cpu {

// Rows shorter than this are cheaper to transpose and reduce as columns than to
// reduce horizontally, across a vector's lanes.
inline constexpr int64_t kShortRow = 32;

// How a reduction is cut into tiles that span one kept and one reduced axis. It
// follows from the iteration alone, so no thread count can change a result.
struct ReduceTiling {
  // `layers_reduced` allows layers along a reduced axis (see `reduced_layers`).
  // Set it only if element indices count through the reduced axes in order.
  ReduceTiling(const Iteration& iteration, bool layers_reduced);

  // The number of parts into which each output's `reduced_tiles` are split, so
  // that there is work for many threads.
  int64_t Chunks(int64_t kept_tiles, int64_t reduced_tiles) const;

  // The time of the whole reduction, in bytes; see ParallelForBytes().
  double Cost() const;

  int kept_axis = 0;
  int reduced_axis = 0;
  NestAxis kept;
  NestAxis reduced;

  // Whether vectors run along the reduced axis, not across the outputs.
  bool by_rows;
  // Whether each tile is first gathered or converted into a dense buffer.
  bool staged;
  // A power of two: this many narrow, adjacent rows are read as one wide row.
  int64_t rows_joined = 1;

  int64_t tile_kept;
  int64_t tile_reduced;
  // If tiles of two axes would be tiny, several of them ("layers") are staged
  // side by side as one. They are consecutive along the next kept axis, or else
  // along the next reduced axis.
  int64_t kept_layers = 1;
  int64_t reduced_layers = 1;

  double input_bytes;
  double outputs;

 private:
  // If the iteration benefits from layers, sets up the whole tiling and returns
  // true.
  bool LayOutLayers(const Iteration& iteration, bool layers_reduced);
};

}  // namespace gemops::cpu

#endif  // GEMOPS_ENGINES_REDUCE_CPU_TILING_H_
