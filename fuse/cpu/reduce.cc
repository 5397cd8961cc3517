#include "gemops/fuse/cpu/reduce.h"

#include <algorithm>

#include "gemops/engines/reduce/cpu/tiling.h"
#include "gemops/ops/cpu/tiler.h"

namespace gemops::fuse {
namespace {

constexpr int64_t kFloatsInLine = cpu::kCacheLine / sizeof(float);
// This many rows of any length fill a whole number of vectors.
constexpr int64_t kJoinedRows = kFloatsInLine;

int64_t InWholeVectors(int64_t count) {
  return cpu::CeilDiv(count, kFloatsInLine) * kFloatsInLine;
}

const cpu::ReduceLoops& LoopsOf(const Instruction& reduction) {
  const OpKernel& reducer = reduction.arithmetic.kernel;
  return static_cast<const cpu::ReduceKernel*>(reducer.cpu(reducer.index))
      ->by_dtype[static_cast<int>(reduction.dtype)];
}

}  // namespace

TileReduction::TileReduction(const Kernel& kernel, const Instruction& reduction,
                             cpu::Extent tile)
    : loops_(&LoopsOf(reduction)),
      op_(reduction.reduce_op),
      dtype_(reduction.dtype),
      method_(MethodOf(kernel, tile)),
      tile_(tile) {}

TileReduction::Method TileReduction::MethodOf(const Kernel& kernel,
                                              cpu::Extent tile) {
  const bool is_short = tile.columns < cpu::kShortRow;
  if (kernel.traversal == Traversal::kRows) {
    return is_short ? Method::kShortRows : Method::kRows;
  }
  return is_short && tile.rows >= 2 * kJoinedRows ? Method::kJoinedColumns
                                                  : Method::kColumns;
}

int64_t TileReduction::TotalsBytes() const {
  const bool by_rows =
      method_ == Method::kRows || method_ == Method::kShortRows;
  return InWholeVectors(by_rows ? tile_.rows : tile_.columns) * SizeOf(dtype_);
}

int64_t TileReduction::WorkBytes() const {
  switch (method_) {
    case Method::kRows:
      return tile_.rows * SizeOf(loops_->total);
    case Method::kShortRows:
      return tile_.columns * TotalsBytes();
    case Method::kColumns:
      return 0;
    case Method::kJoinedColumns:
      return kJoinedRows * tile_.columns * SizeOf(dtype_);
  }
  return 0;
}

void TileReduction::Begin(Memory memory, int64_t count) const {
  if (method_ == Method::kRows) {
    FillWithIdentity(loops_->total, memory.work, count);
  } else {
    FillWithIdentity(dtype_, memory.totals, InWholeVectors(count));
  }
  if (method_ == Method::kJoinedColumns) {
    FillWithIdentity(dtype_, memory.work, kJoinedRows * count);
  }
}

void TileReduction::Add(Memory memory, const cpu::Tile& tile,
                        cpu::Extent extent) const {
  const auto [rows, columns] = extent;
  if (method_ == Method::kRows) {
    return loops_->invariant_rows(
        {tile.data, tile.row_stride, extent, 0, 0, /*fresh=*/false},
        {memory.work, nullptr});
  }
  if (method_ == Method::kShortRows) {
    const cpu::Tile transposed =
        cpu::Tile::Dense(memory.work, dtype_, InWholeVectors(tile_.rows));
    cpu::CopyTile(tile.Transposed(), transposed, {columns, rows});
    return Sweep(transposed.data, transposed.row_stride, {columns, rows},
                 memory.totals);
  }
  const int64_t joined =
      method_ == Method::kJoinedColumns ? rows / kJoinedRows : 0;
  Sweep(tile.data, kJoinedRows * tile.row_stride,
        {joined, kJoinedRows * columns}, memory.work);
  Sweep(tile.At(joined * kJoinedRows, 0).data, tile.row_stride,
        {rows - joined * kJoinedRows, columns}, memory.totals);
}

void TileReduction::Finish(Memory memory, int64_t count) const {
  if (method_ == Method::kRows) {
    cpu::Cast(memory.work, loops_->total, memory.totals, dtype_, count);
  } else if (method_ == Method::kJoinedColumns) {
    Sweep(memory.work, count * SizeOf(dtype_), {kJoinedRows, count},
          memory.totals);
  }
}

void TileReduction::FillWithIdentity(DType dtype, void* totals,
                                     int64_t count) const {
  const auto fill = [&]<class T>(T* first) {
    std::fill_n(first, count, IdentityOf<T>(op_));
  };
  if (dtype == DType::kFloat32) return fill(static_cast<float*>(totals));
  if (dtype == DType::kFloat64) return fill(static_cast<double*>(totals));
  fill(static_cast<int64_t*>(totals));
}

void TileReduction::Sweep(const std::byte* rows, int64_t row_stride,
                          cpu::Extent extent, void* totals) const {
  if (extent.rows == 0) return;
  loops_->sweep({rows, row_stride, extent, 0, 0, /*fresh=*/false}, totals);
}

}  // namespace gemops::fuse
