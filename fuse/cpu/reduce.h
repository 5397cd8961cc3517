// A fused reduction on the CPU: it hands each tile to the reduce engine's
// loops for that op.

#ifndef GEMOPS_FUSE_CPU_REDUCE_H_
#define GEMOPS_FUSE_CPU_REDUCE_H_

#include <cstddef>
#include <cstdint>

#include "gemops/engines/reduce/cpu/engine.h"
#include "gemops/fuse/kernel/kernel.h"
#include "gemops/ops/cpu/tile.h"

namespace gemops::fuse {

// A row's total is made in an order that follows from the kernel's inner axes
// and pieces alone, and not from the number of rows.
class TileReduction {
 public:
  // Two parts of a thread's scratch memory, each aligned to a cache line, which
  // nothing else may use from Begin() to Finish().
  struct Memory {
    std::byte* totals;
    std::byte* work;
  };

  // `reduction` is an instruction of `kernel`, and `tile` is the extent of
  // a full tile.
  TileReduction(const Kernel& kernel, const Instruction& reduction,
                cpu::Extent tile);

  // Whether Add() needs dense rows. Those shorter than cpu::kShortRow must then
  // also have no gaps between them.
  bool needs_dense_rows() const { return method_ != Method::kShortRows; }

  DType dtype() const { return dtype_; }
  int64_t TotalsBytes() const;
  int64_t WorkBytes() const;

  // These three reduce the tiles of one piece, and leave a total for each of a
  // tile's rows, or for each of its columns. There are `count` of those.
  void Begin(Memory memory, int64_t count) const;
  void Add(Memory memory, const cpu::Tile& tile, cpu::Extent extent) const;
  void Finish(Memory memory, int64_t count) const;

 private:
  enum class Method : uint8_t {
    kRows,       // Vectors run along each row. Totals build up in `work`.
    kShortRows,  // The tile is transposed into `work`, so vectors run across.
    kColumns,
    // Several narrow rows are read as one, which is reduced into `work`.
    kJoinedColumns,
  };

  static Method MethodOf(const Kernel& kernel, cpu::Extent tile);

  void FillWithIdentity(DType dtype, void* totals, int64_t count) const;
  void Sweep(const std::byte* rows, int64_t row_stride, cpu::Extent extent,
             void* totals) const;

  const cpu::ReduceLoops* loops_;
  ReduceOp op_;
  DType dtype_;  // Of the elements and the totals.
  Method method_;
  cpu::Extent tile_;
};

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_CPU_REDUCE_H_
