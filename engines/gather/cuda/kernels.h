// The contract between the gather engine's host code and its CUDA kernels.

#ifndef GEMOPS_ENGINES_GATHER_CUDA_KERNELS_H_
#define GEMOPS_ENGINES_GATHER_CUDA_KERNELS_H_

#include <cstddef>
#include <cstdint>

#include "gemops/engines/gather/work.h"
#include "gemops/ops/cuda/walker.h"

namespace gemops::index {

// Each thread has this many packs, and so as many indices, in flight.
inline constexpr int kGatherItems = 4;
// Or it has this many narrow packs of one row, which share an index.
inline constexpr int kRowItems = 8;
inline constexpr int kWidestRowPack = 4;

struct Indices {
  const std::byte* data;
  bool are_wide;
  Bounds bounds;
  int* bad_index;
};

// The dense side. If it is null, every 8 bytes of it are `number`.
struct Dense {
  std::byte* data;
  uint64_t number;
};

struct GatherArguments {
  Dense dense;
  std::byte* table;
  Indices indices;
  ScatterRules rules;
  // Whether a source would push the table out of L2.
  bool streams;
  uint32_t count;
  // For packs of one row: the walker's first axis has `group_size` of the row's
  // `packs`, and a thread's next pack is `group_size` further.
  cuda::Divider group_size;
  uint32_t packs;
  cuda::Walker<int64_t, kGatherSlots> walker;
};

// Their packs are of 1 to 16 bytes.
const void* GatherKernel(int pack_bytes, bool in_rows);
const void* ReplaceKernel(int pack_bytes, bool in_rows);

// By atomics. Only sums of float32 and of halves come in vectors.
const void* AccumulateKernel(DType dtype, bool vectors);

struct JoinArguments {
  int64_t* out;  // Dense.
  int64_t origin;
  uint32_t count;
  int inputs;
  Indices indices[kMaxSlots - 1];
  cuda::Walker<int64_t, kMaxSlots - 1> walker;
};

const void* JoinKernel();

// Sorted entries, as segments.h describes them.
struct Entries {
  uint64_t* keys;
  uint32_t* numbers;
  uint32_t count;
  int position_bits;
};

struct KeyArguments {
  Entries entries;
  Indices indices;
  int64_t skipped;
  cuda::Walker<int64_t, 2> walker;  // Of the index and the slice.
};

const void* KeyKernel();

// So that no thread is left alone with a long segment, level l has the total of
// each aligned run of 32^l entries that lies within one.
inline constexpr int kLevelBits = 5;
inline constexpr int kMaxLevels = 6;
inline constexpr int kSegmentThreads = 128;

struct SegmentArguments {
  Dense dense;
  std::byte* table;
  Bounds bounds;
  ScatterRules rules;
  Entries entries;
  uint32_t packs;        // Of the columns.
  int group_shift;       // 2^this threads of a block lie along those.
  cuda::Divider strips;  // How many thread groups that takes.
  uint32_t group;  // A thread reduces the segments that start among so many.
  int levels;      // Those that are complete.
  std::byte* totals[kMaxLevels + 1];
  // Each of the dense side and of the table.
  cuda::Walker<int64_t, 2> entry_walker;
  cuda::Walker<int64_t, 2> column_walker;
};

// One completes the next level, and the other stores the segments' totals. Only
// floats come in vectors.
struct SegmentKernels {
  const void* climb;
  const void* store;
};
SegmentKernels SegmentKernelsFor(DType dtype, bool vectors);

}  // namespace gemops::index

#endif  // GEMOPS_ENGINES_GATHER_CUDA_KERNELS_H_
