// The contract between the CUDA reduce engine and its kernels.

#ifndef GEMOPS_ENGINES_REDUCE_CUDA_ENGINE_H_
#define GEMOPS_ENGINES_REDUCE_CUDA_ENGINE_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "gemops/device/cuda/block.h"
#include "gemops/ops/cuda/walker.h"
#include "gemops/ops/iteration.h"
#include "gemops/ops/kernel.h"

namespace gemops::cuda {

// The kernels of one op and dtype. An "item" is what one load fetches.
enum class Sweep {
  // A group of threads runs along each output's elements.
  kRowVectors,
  kRowElements,
  // As the row kernels, but for small dense rows or matrices ("slabs"), which
  // are staged in shared memory.
  kSlabVectors,
  kSlabElements,
  // Adjacent threads take adjacent outputs, and the rows of a block's threads
  // run along the reduced axis.
  kColumnVectors,
  kColumnElements,
  // Merges the partials of blocks that split an output's elements.
  kPartials,
};

// The loads that a thread issues before it uses any. That is 64 bytes of
// vectors, with which two blocks on each multiprocessor keep the memory busy.
constexpr int LoadsInFlight(int width) { return width > 1 ? 4 : 8; }

// Kernels use few enough registers for a multiprocessor to hold this many
// blocks.
inline constexpr int kResidentBlocks = 4;

// The columns that a thread loads as one vector. It keeps a partial for each in
// registers, so they are limited to 8.
constexpr int ColumnWidth(DType dtype) {
  return std::min(kVectorBytes / SizeOf(dtype), 8);
}

// Slab kernels load into shared memory, not into registers, so more of their
// blocks are resident.
inline constexpr int kResidentSlabBlocks = 8;
inline constexpr int kSlabTileBytes = 4 * kThreads * kVectorBytes;
inline constexpr int kPartialBytes = 16;

inline constexpr int kTinyRow = 7;

struct ReduceArguments {
  Slot slots[kReduceSlots];
  Finish finish;
  double count;             // The elements of one output, over all launches.
  double exact_reciprocal;  // 1 / `count` if that is exact, or else 0.
  bool evicts_first;        // See CachePolicy.

  uint32_t outputs;
  uint32_t items;       // The items of one output in this launch.
  int64_t first_index;  // The index of this launch's first element.

  // How many blocks share an output's items. Unless `partials` is null, each
  // writes its result to partials[output][first_partial + split].
  Divider splits;
  std::byte* partials;
  uint32_t first_partial;
  uint32_t partials_per_output;
  // The kPartials kernel merges this many such arrays of partials, laid end to
  // end. If there are several, each has one partial for each split.
  uint32_t layers;

  // For rows: 1 << group_shift threads reduce each output.
  uint32_t group_shift;
  // If `length` is not 0, each output reduces `runs` contiguous runs of
  // `length` elements, at any alignment. If there are several runs, 1 <<
  // run_shift threads share each.
  uint32_t length;
  uint32_t runs;
  uint32_t run_shift;
  int64_t run_stride;
  // For slabs: the outputs of one block. Each slab has `across` columns of
  // `length` elements.
  uint32_t outputs_per_block;
  // Whether the slabs are rows of at most kTinyRow elements, with a thread for
  // each, and the outputs are dense and have the input's dtype.
  bool are_tiny;

  // For columns: `across` is the number of threads across a block, and `period`
  // the number of outputs that they cover. If those threads load more elements
  // than there are outputs, they span `joined` rows at once, and `tail`
  // elements follow the last item.
  Divider across;
  Divider period;
  uint32_t joined;
  uint32_t tail;

  Walker<int64_t, kReduceSlots> kept;
  Walker<int64_t, 1> reduced;
};

struct ReduceKernels : Compiled {
  const void* by_dtype[kDTypeCount][7];  // The second index is a Sweep.
};

extern const Engine kReduceEngine;

}  // namespace gemops::cuda

#endif  // GEMOPS_ENGINES_REDUCE_CUDA_ENGINE_H_
