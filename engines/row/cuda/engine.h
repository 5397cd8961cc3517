// The contract between the CUDA Line engine and a sheet's kernels.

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

// How a kernel's threads hold a line. An "item" is what one load fetches. A
// held line stays in registers; a streamed one may be read again in each pass.
enum class Grip : uint8_t {
  kRowVectors,
  kShortRowVectors,  // With few registers, so that more threads are in flight.
  kRowElements,
  kStagedRowElements,  // For crews within a warp; see stage.cuh.
  kColumnVectors,
  kStreamedRowVectors,
  kStreamedRowElements,
  kStreamedColumnElements,
};
inline constexpr int kGrips = 8;

constexpr bool IsHeld(Grip grip) { return grip < Grip::kStreamedRowVectors; }

constexpr bool TakesColumns(Grip grip) {
  return grip == Grip::kColumnVectors || grip == Grip::kStreamedColumnElements;
}

// The elements in an item, given their size.
constexpr int WidthOf(Grip grip, int size) {
  if (grip == Grip::kColumnVectors) return 4;
  return grip <= Grip::kShortRowVectors || grip == Grip::kStreamedRowVectors
             ? kVectorBytes / size
             : 1;
}

// The items of each input that a thread has at once. Held, they take at most 32
// registers, and so do the results that are kept or accumulated.
constexpr int DepthOf(Grip grip, int size, const line::Rules& rules) {
  const int width = WidthOf(grip, size);
  if (grip == Grip::kShortRowVectors) return 2;
  if (!IsHeld(grip)) return width > 1 ? 4 : 8;
  const int fitting = 32 / (std::max(width * size / 4, 1) * rules.inputs);
  if (TakesColumns(grip) && !rules.keeps) return fitting;
  return std::min(fitting, (rules.accumulates ? 16 : 32) / width);
}

// Whether halves may have float32 weights. Asking for each item would slow the
// kernels that hold them.
constexpr bool TakesWideWeights(Grip grip, const line::Rules& rules) {
  return !IsHeld(grip) || rules.accumulates;
}

// Crews within a warp share blocks of this many threads.
inline constexpr int kSharedBlock = 128;

// The most in a block.
constexpr int MostThreads(Grip grip, const line::Rules& rules) {
  if (grip == Grip::kStagedRowElements) return kSharedBlock;
  if (TakesColumns(grip) && rules.in_pieces) return kThreads;
  return rules.accumulates || TakesColumns(grip) ? 512 : 1024;
}

// How many such blocks a multiprocessor must fit, which bounds their registers.
constexpr int LeastBlocks(Grip grip, const line::Rules& rules) {
  if (grip == Grip::kStagedRowElements) return 8;
  return TakesColumns(grip) && rules.in_pieces ? 3 : 1;
}

// The most lines side by side in a crew, counting an item's as one.
constexpr int MostAcross(Grip grip) {
  if (!TakesColumns(grip)) return 1;
  return grip == Grip::kColumnVectors ? 16 : kWarp;
}

// A crew has at most this many times the threads of the largest block.
inline constexpr int kMostClustered = 8;

// The threads that share a line: part of a warp, or a block, or a cluster.
// Adjacent ones take adjacent columns, and the rest lie down the line.
struct CrewShape {
  uint32_t across_shift;
  uint32_t lane_shift;  // Of its threads in one warp.
  uint32_t cluster_shift;
  uint32_t warps;  // In all its blocks.
};

// Each block has the L2 cache fetch a stretch of the inputs that later blocks
// will read, so that memory stays busy while it computes.
struct Lookahead {
  int64_t first;  // Block 0's stretch starts at this byte.
  int64_t step;
  uint64_t end;
  uint32_t bytes = 0;
};

// A unit is a crew's work: a piece of the lines that lie across it.
struct LineArguments {
  line::Lines lines;
  CrewShape crew;
  Divider down;  // A crew's threads along the line.
  uint32_t units;
  // A crew that accumulates takes every so many units.
  uint32_t crews;
  int64_t first_outer;
  Divider tiles;  // The units across the inner axis.
  Divider pieces;
  int64_t piece_length;
  Divider channel_length;
  Divider groups;
  Lookahead lookahead;
  std::byte* left;  // Perhaps null.
  line::Program program;
};

struct LineListArguments {
  struct Item {
    const std::byte* data;
    int64_t length;
    int64_t piece_length;
    int64_t first_summary;
  };

  LineArguments common;
  List<Item> items;
};

struct TeamArguments {
  CrewShape crew;
  uint32_t count;
  int64_t first;
  int* bad_index;
  line::Program program;
};

// Null where there is none. The first index is the dtype's.
struct LineKernels : line::Compiled {
  const void* lines[kDTypeCount][kGrips];
  const void* list[kDTypeCount];
  const void* teams;
};

extern const line::Engine kLineEngine;

}  // namespace gemops::cuda

#endif  // GEMOPS_ENGINES_ROW_CUDA_ENGINE_H_
