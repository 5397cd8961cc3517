// The contract between the CUDA row engine and an op group's kernels.

#ifndef GEMOPS_ENGINES_ROW_CUDA_ENGINE_H_
#define GEMOPS_ENGINES_ROW_CUDA_ENGINE_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "gemops/device/cuda/block.h"
#include "gemops/engines/row/work.h"
#include "gemops/ops/cuda/list.h"
#include "gemops/ops/cuda/walker.h"

namespace gemops::cuda {

// How a kernel's threads load a row. An "item" is what one load fetches. A held
// row stays in registers, and a streamed one may be read again in each pass.
// "Row" in these names means a contiguous row, and "column" a strided one.
enum class LoadPolicy : uint8_t {
  kRowVectors,
  kShortRowVectors,  // Uses fewer registers, so that more threads are resident.
  kRowElements,
  kStagedRowElements,  // For thread groups within a warp; see stage.cuh.
  kColumnVectors,
  kColumnElements,
  kStreamedRowVectors,
  kStreamedRowElements,
  kStreamedColumnElements,
};
inline constexpr int kLoadPolicies = 9;

constexpr bool IsHeld(LoadPolicy policy) {
  return policy < LoadPolicy::kStreamedRowVectors;
}

constexpr bool TakesColumns(LoadPolicy policy) {
  return policy == LoadPolicy::kColumnVectors ||
         policy == LoadPolicy::kColumnElements ||
         policy == LoadPolicy::kStreamedColumnElements;
}

// The elements in an item, given their size.
constexpr int WidthOf(LoadPolicy policy, int size) {
  if (policy == LoadPolicy::kColumnVectors) return 4;
  return policy <= LoadPolicy::kShortRowVectors ||
                 policy == LoadPolicy::kStreamedRowVectors
             ? kVectorBytes / size
             : 1;
}

// The number of items of each input that a thread has at once. Held items take
// at most 32 registers, and so do the results that are kept or accumulated.
constexpr int DepthOf(LoadPolicy policy, int size, const row::RowRules& rules) {
  const int width = WidthOf(policy, size);
  if (policy == LoadPolicy::kShortRowVectors) return 2;
  if (!IsHeld(policy)) return width > 1 ? 4 : 8;
  const int fitting = 32 / (std::max(width * size / 4, 1) * rules.inputs);
  if (TakesColumns(policy) && !rules.keeps) return fitting;
  return std::min(fitting, (rules.accumulates ? 16 : 32) / width);
}

// Whether 16-bit inputs may have float32 weights. Checking the weights' dtype
// for each item would slow the kernels that hold their rows.
constexpr bool TakesWideWeights(LoadPolicy policy, const row::RowRules& rules) {
  return !IsHeld(policy) || rules.accumulates;
}

// The block size for thread groups of at most a warp, several of which share a
// block.
inline constexpr int kSharedBlock = 128;

// The most threads in a block.
constexpr int MostThreads(LoadPolicy policy, const row::RowRules& rules) {
  if (policy == LoadPolicy::kStagedRowElements) return kSharedBlock;
  if (TakesColumns(policy) && rules.in_pieces) return kThreads;
  return rules.accumulates || TakesColumns(policy) ? 512 : 1024;
}

// The minimum resident blocks per multiprocessor, for __launch_bounds__. It
// limits the registers per thread.
constexpr int LeastBlocks(LoadPolicy policy, const row::RowRules& rules) {
  if (policy == LoadPolicy::kStagedRowElements) return 8;
  return TakesColumns(policy) && rules.in_pieces ? 3 : 1;
}

// The maximum number of a thread group's threads that lie side by side across
// the columns. Each loads one item, which may span several columns.
constexpr int MostAcross(LoadPolicy policy) {
  if (!TakesColumns(policy)) return 1;
  return policy == LoadPolicy::kColumnVectors ? 16 : kWarp;
}

// The maximum cluster size of a thread group, counted in blocks of
// MostThreads() threads.
inline constexpr int kMostClustered = 8;

// The shape of the group of threads that share a row: part of a warp, a block,
// or a cluster. Adjacent threads take adjacent columns, and the others are
// spread along the row. Each shift is the base-2 logarithm of a count.
struct ThreadGroupShape {
  uint32_t across_shift;
  uint32_t lane_shift;  // For the number of the group's threads in one warp.
  uint32_t cluster_shift;
  uint32_t warps;  // The total over all of the group's blocks.
};

// Each block prefetches into the L2 cache a range of the inputs that later
// blocks will read, so that memory stays busy while it computes.
struct Lookahead {
  int64_t first;  // The byte offset of block 0's range.
  int64_t step;
  uint64_t end;
  uint32_t bytes = 0;
};

// A unit is the work of one thread group: one piece of each of the rows that it
// takes side by side.
struct RowArguments {
  row::Rows rows;
  ThreadGroupShape thread_group;
  Divider down;  // The number of a thread group's threads along the row.
  uint32_t units;
  // The number of thread groups. If the program accumulates, each group loops
  // over the units with this stride.
  uint32_t thread_groups;
  bool descends = false;  // Whether the first thread group takes the last unit.
  int64_t first_outer;
  Divider tiles;  // The number of units across the inner axis.
  Divider pieces;
  int64_t piece_length;
  Divider channel_length;
  Divider groups;
  Lookahead lookahead;
  std::byte* partials;  // Null if the program writes no partials.
  row::ProgramBytes program;
};

struct RowListArguments {
  struct Item {
    const std::byte* data;
    int64_t length;
    int64_t piece_length;
    int64_t first_partial;
  };

  RowArguments common;
  List<Item> items;
};

struct TaskGroupArguments {
  ThreadGroupShape thread_group;
  uint32_t count;
  int64_t first;
  int* bad_index;
  row::ProgramBytes program;
};

// A program's kernels, indexed first by dtype. Those that were not compiled are
// null.
struct RowKernels : row::Compiled {
  const void* rows[kDTypeCount][kLoadPolicies];
  const void* list[kDTypeCount];
  const void* task_groups;
};

extern const row::Engine kRowEngine;

}  // namespace gemops::cuda

#endif  // GEMOPS_ENGINES_ROW_CUDA_ENGINE_H_
