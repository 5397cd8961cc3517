#ifndef GEMOPS_ENGINES_REDUCE_CPU_TILING_H_
#define GEMOPS_ENGINES_REDUCE_CPU_TILING_H_

#include <cstdint>

#include "gemops/ops/iteration.h"

namespace gemops::cpu {

// A shorter row costs less to transpose than to reduce across its lanes.
inline constexpr int64_t kShortRow = 32;

// How a reduction is cut into tiles that span one kept and one reduced axis. It
// follows from the iteration alone, so no thread count can change a result.
struct ReduceTiling {
  // Set `layers_reduced` only if indices count through the reduced axes in
  // order, which layers of those axes need.
  ReduceTiling(const Iteration& iteration, bool layers_reduced);

  // The number of parts into which each output's `reduced_tiles` are split, so
  // that there is work for many threads.
  int64_t Chunks(int64_t kept_tiles, int64_t reduced_tiles) const;

  int kept_axis = 0;
  int reduced_axis = 0;
  NestAxis kept;
  NestAxis reduced;

  // Whether vectors run along the reduced axis, not across the outputs.
  bool by_rows;
  // Whether tiles are first gathered or converted.
  bool staged;
  // A power of two: this many narrow, adjacent rows are read as one wide row.
  int64_t rows_joined = 1;

  int64_t tile_kept;
  int64_t tile_reduced;
  // If tiles of two axes would be tiny, each is staged with several steps
  // ("layers") of the next kept axis, or else of the next reduced one.
  int64_t kept_layers = 1;
  int64_t reduced_layers = 1;

  double input_bytes;

 private:
  // Sets everything, and returns true, if the iteration calls for layers.
  bool LayOutLayers(const Iteration& iteration, bool layers_reduced);
};

}  // namespace gemops::cpu

#endif  // GEMOPS_ENGINES_REDUCE_CPU_TILING_H_
