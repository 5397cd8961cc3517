// The contract between the CPU's reduce engine and a kernel's loops.

#ifndef GEMOPS_ENGINES_REDUCE_CPU_ENGINE_H_
#define GEMOPS_ENGINES_REDUCE_CPU_ENGINE_H_

#include <cstddef>
#include <cstdint>

#include "gemops/device/dtype.h"
#include "gemops/ops/cpu/tile.h"
#include "gemops/ops/kernel.h"

namespace gemops::cpu {

// The maximum number of elements that one lane accumulates, small enough for an
// 8-bit lane to count them.
inline constexpr int64_t kMaxSteps = 128;

// The maximum number of outputs in one tile. Rows of this many elements are
// long enough for the hardware prefetchers, and their accumulators stay in the
// L1 cache.
inline constexpr int64_t kMaxStrip = 2048;

// The running results of adjacent outputs.
struct Accumulators {
  std::byte* totals;
  int64_t* indices;  // Unused unless the reducer finds indices.
};

// The input of one call of a loop: dense rows of the iteration's dtype.
struct ReduceTile {
  const std::byte* data;
  int64_t row_stride;
  Extent extent;
  // The index of the tile's first element along the reduced axis, and the step
  // in index between its elements.
  int64_t first_index;
  int64_t index_step;
  // Whether the partials are overwritten rather than merged into.
  bool fresh;
};

struct ReduceLoops {
  DType total;
  double identity;
  // Reduces each row into one partial.
  void (*rows)(const ReduceTile& tile, Accumulators into);
  // Reduces each column, of at most kMaxSteps elements, into one partial.
  void (*columns)(const ReduceTile& tile, Accumulators into);
  void (*merge)(Accumulators from, Accumulators into, int64_t count);

  // The next two are for fused kernels. They are null unless the reducer finds
  // no indices, and its lanes have the dtype: float32, float64 or int64.

  // As `rows`, but batch-invariant: the order in which it reduces a row follows
  // from the row's length alone.
  void (*invariant_rows)(const ReduceTile& tile, Accumulators into) = nullptr;
  // Merges each column into its element of `lanes`, which is aligned to a cache
  // line. It overwrites the rest of the last vector.
  void (*sweep)(const ReduceTile& tile, void* lanes) = nullptr;
};

struct ReduceKernel : Compiled {
  ReduceLoops by_dtype[kDTypeCount];
};

extern const Engine kReduceEngine;

}  // namespace gemops::cpu

#endif  // GEMOPS_ENGINES_REDUCE_CPU_ENGINE_H_
