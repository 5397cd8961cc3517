// A kernel as the CPU runs it: calls of loops on tiles that stay in cache.

#ifndef GEMOPS_FUSE_CPU_TILE_PROGRAM_H_
#define GEMOPS_FUSE_CPU_TILE_PROGRAM_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "gemops/engines/map/cpu/engine.h"
#include "gemops/fuse/cpu/chain.h"
#include "gemops/fuse/cpu/planes.h"
#include "gemops/fuse/cpu/reduce.h"
#include "gemops/fuse/cpu/tiling.h"
#include "gemops/fuse/kernel/kernel.h"
#include "gemops/ops/cpu/tile.h"

namespace gemops::fuse {

// Where a value's part of the present tile is. A register is a tile's worth of
// a thread's scratch memory.
struct Location {
  enum class Kind : uint8_t {
    kRegister,  // At `offset` in the scratch memory.
    kRow,       // The same, but a whole row is kept there, for a later pass.
    kMemory,    // At `*access`.
    kConstant,  // `number`.
  };

  Kind kind;
  DType dtype;
  int64_t row_stride = 0;
  int64_t column_stride = 0;
  int64_t offset = 0;
  const Access* access = nullptr;
  Immediate number = {};
  // Whether `row_stride` and `column_stride` describe it. If not, it is in
  // memory, and only an op with `planes` can use it.
  bool is_matrix = true;
};

// One call of a loop.
struct TileOp {
  enum class Kind : uint8_t {
    kCopy,    // To the first location from the second, converting.
    kMap,     // As `loops` and `iteration` say, with a location for each slot.
    kChain,   // From `start` through `steps`, into the first location.
    kGather,  // To the first location from the second, by the third.
    kPredicatedLoad,  // To the first location, from the second or else the
                      // third.
    kReduce,          // Its location, into its pass's total number `total`.
  };

  Kind kind;
  absl::InlinedVector<int, 4> locations;
  // Whether it covers all of a tile's rows, and all of its columns.
  bool has_rows = false;
  bool has_columns = false;
  // Whether the rows of a tile of full width make one run in every location.
  bool is_flat = false;

  const cpu::MapLoops* loops = nullptr;
  std::shared_ptr<Iteration> iteration = nullptr;
  // The location of a chain's first value, and the steps applied to it. A map
  // has these too if a later step could turn it into a chain.
  int start = 0;
  std::vector<ChainStep> steps = {};
  int total = 0;
  // For a gather or a predicated load.
  const Instruction* load = nullptr;
  // For a gather, a predicated load, or a copy with a location that is not a
  // matrix.
  Planes planes = {};
  // For a predicated load: the axes along which it leaves positions out, as
  // bits, and whether the result needs the third location's values there.
  uint64_t predicated_axes = 0;
  bool copies_outside = true;
  // Those of its operands that are in memory, and run on in the next tile.
  std::vector<int> streams = {};
};

// What the kernel does in one pass along its rows. A map has just one.
struct Pass {
  // A reduction's totals: where they build up, and where they go at the end.
  struct Total {
    TileReduction reduction;
    // Where the parts of its TileReduction::Memory are in the scratch memory.
    int64_t totals;
    int64_t work;
    int node;  // Negative if they are not stored.
  };

  std::vector<TileOp> before;  // Once for each tile of rows.
  std::vector<TileOp> each;    // For each tile.
  std::vector<Total> totals;
  // The locations that `each` reads from memory, and that run on in the next
  // tile.
  std::vector<int> streams;
  // Whether `each` has so few ops that memory would seldom idle during one.
  bool is_short = false;
};

struct TileProgram {
  explicit TileProgram(const Kernel& kernel);

  const Tiling tiling;
  const cpu::Extent tile = tiling.full_tile();

  std::vector<Location> locations;
  std::vector<Pass> passes;
  int64_t scratch_bytes = 0;
};

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_CPU_TILE_PROGRAM_H_
