// The contract between the attention engine's host code and its kernels.
//
// The cache is cut into pieces of a fixed length. A block attends over some
// pieces, for a tile of the query rows that share their head, and leaves
// partial results for each. Those merge in a fixed order, in which a piece that
// is hidden whole changes no bit.

#ifndef GEMOPS_ENGINES_ATTENTION_CUDA_KERNELS_H_
#define GEMOPS_ENGINES_ATTENTION_CUDA_KERNELS_H_

#include <cstdint>

#include "gemops/device/cuda/block.h"
#include "gemops/engines/attention/work.h"
#include "gemops/ops/cuda/walker.h"

namespace gemops::attention {

inline constexpr int kWarps = cuda::kThreads / cuda::kWarp;
inline constexpr int kResidentBlocks = 2;

// A kernel is compiled for heads of up to 64, 128 or 256 columns. That decides
// how many positions each warp takes, and how many rows make a tile.
constexpr int WarpPositions(int most_width) {
  return most_width <= 64 ? 32 : 16;
}
constexpr int TileRows(int most_width) { return most_width <= 128 ? 8 : 4; }

// The greatest of some scores, and the sum of their exponentials relative to
// that. If the first is -inf, they are hidden, and have no weighted values.
struct alignas(8) Softmax {
  float max;
  float total;
};

struct Arguments : Work {
  // The rows that share a head of the cache are [group, queries]. All rows are
  // then [batch, cache_heads, shared_rows], which is [batch, heads, queries].
  cuda::Divider shared_rows;
  cuda::Divider query_count;
  cuda::Divider cache_head_count;
  // The blocks are [batch, cache_heads, tiles, splits]. Those of one tile take
  // its pieces in turn.
  cuda::Divider tiles;
  cuda::Divider splits;
  uint32_t pieces;
  // How many warps it takes to give each column of the values a thread.
  cuda::Divider column_warps;

  Softmax* softmaxes;  // [rows, pieces]
  float* sums;         // [rows, pieces, column_warps, kWarp]
  int* bad_index;
  // Whether a block's first piece is loaded without waiting to see if the mask
  // hides it. L2 then fetches it while the kernel before this one still runs.
  bool speculates;
  // Whether a tile's blocks are one cluster, which then merges its pieces
  // itself. Each block has one of those, and there are at most kWarps.
  bool merges;
};

// The kernel for the pieces. Unless the cache's rows are whole aligned vectors
// of halves, `most_width` must be 256 and `has_vectors` false.
const void* PieceKernel(DType dtype, int most_width, bool has_vectors);

// The kernel that merges them. For each of [rows, column_warps] it has a block,
// or only a warp if there are at most kWarps pieces.
const void* MergeKernel(DType dtype);

}  // namespace gemops::attention

#endif  // GEMOPS_ENGINES_ATTENTION_CUDA_KERNELS_H_
