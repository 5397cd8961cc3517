// The contract between the gather engine's host code and its CUDA kernels.

#ifndef GEMOPS_ENGINES_GATHER_CUDA_KERNELS_H_
#define GEMOPS_ENGINES_GATHER_CUDA_KERNELS_H_

#include <cstddef>
#include <cstdint>

#include "gemops/engines/gather/work.h"
#include "gemops/ops/cuda/walker.h"

namespace gemops::index {

// The packs that each thread has in flight, each with its own index. A pack is
// the 1 to 16 bytes of one load or store.
inline constexpr int kGatherItems = 4;
// With `in_rows`, a thread instead takes kRowItems packs of one row, which
// share an index. Those packs have at most kWidestRowPack bytes.
inline constexpr int kRowItems = 8;
inline constexpr int kWidestRowPack = 4;

struct Indices {
  const std::byte* data;
  bool are_wide;
  Bounds bounds;
  int* bad_index;
};

// The dense operand. If `data` is null it is a scalar, and `number` holds its
// bits repeated to fill 8 bytes.
struct Dense {
  std::byte* data;
  uint64_t number;
};

struct GatherArguments {
  Dense dense;
  std::byte* table;
  Indices indices;
  ScatterRules rules;
  // Whether a scatter reads its source with streaming loads, because the source
  // would otherwise evict the table from the L2 cache.
  bool streams;
  // For sums of 16-bit floats: how many of the bytes from `table` on are its
  // elements, without a gap.
  int64_t dense_table_bytes;
  uint32_t count;
  // For `in_rows`: `group_size` threads share a row of `packs` packs. The
  // walker's first axis covers the first `group_size` packs, and a thread's
  // next pack is `group_size` further on.
  cuda::Divider group_size;
  uint32_t packs;
  cuda::Walker<int64_t, kGatherSlots> walker;
};

// `pack_bytes` is a power of two from 1 to 16.
const void* GatherKernel(int pack_bytes, bool in_rows);
const void* ReplaceKernel(int pack_bytes, bool in_rows);

// The scatter kernel that combines with atomics. `vectors` is only for sums of
// float32 and of 16-bit floats.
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
  cuda::Walker<int64_t, 2> walker;  // Offsets of the index, and slice numbers.
};

const void* KeyKernel();

// A tree of partial totals keeps one thread from having to reduce a long
// segment alone. Level l holds the total of each aligned run of 32^l entries
// that lies within one segment.
inline constexpr int kLevelBits = 5;
inline constexpr int kMaxLevels = 6;
inline constexpr int kSegmentThreads = 128;

struct SegmentArguments {
  Dense dense;
  std::byte* table;
  Bounds bounds;
  ScatterRules rules;
  Entries entries;
  uint32_t packs;        // The packs in an entry's columns.
  int group_shift;       // 2^group_shift threads lie across those packs.
  cuda::Divider strips;  // The thread groups needed to cover them.
  // Each thread reduces the segments that start in a range of this many
  // entries.
  uint32_t group;
  int levels;  // The levels of `totals` that are complete.
  std::byte* totals[kMaxLevels + 1];
  // Each walker gives offsets in the dense operand and in the table.
  cuda::Walker<int64_t, 2> entry_walker;
  cuda::Walker<int64_t, 2> column_walker;
};

// `climb` computes the next level of totals, and `store` reduces each segment
// and writes it to the table. Only floats have vector kernels.
struct SegmentKernels {
  const void* climb;
  const void* store;
};
SegmentKernels SegmentKernelsFor(DType dtype, bool vectors);

}  // namespace gemops::index

#endif  // GEMOPS_ENGINES_GATHER_CUDA_KERNELS_H_
