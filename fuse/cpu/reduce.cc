#include "gemops/fuse/cpu/reduce.h"

#include <algorithm>

#include "gemops/engines/reduce/cpu/tiling.h"
#include "gemops/ops/cpu/tiler.h"

namespace gemops::fuse {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);
constexpr int64_t kFloatsInLine = cpu::kCacheLine / kFloatBytes;
// This many rows of any length fill a whole number of vectors.
constexpr int64_t kJoinedRows = kFloatsInLine;

int64_t InWholeVectors(int64_t floats) {
  return cpu::CeilDiv(floats, kFloatsInLine) * kFloatsInLine;
}

const cpu::ReduceLoops& Float32LoopsOf(const OpKernel& reducer) {
  return static_cast<const cpu::ReduceKernel*>(reducer.cpu(reducer.index))
      ->by_dtype[static_cast<int>(DType::kFloat32)];
}

}  // namespace

TileReduction::TileReduction(const Kernel& kernel, const Instruction& reduction,
                             cpu::Extent tile)
    : loops_(&Float32LoopsOf(reduction.arithmetic.kernel)),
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
  return InWholeVectors(by_rows ? tile_.rows : tile_.columns) * kFloatBytes;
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
      return kJoinedRows * tile_.columns * kFloatBytes;
  }
  return 0;
}

void TileReduction::Begin(Memory memory, int64_t count) const {
  if (method_ == Method::kRows && loops_->total == DType::kFloat64) {
    std::fill_n(reinterpret_cast<double*>(memory.work), count,
                loops_->identity);
  } else if (method_ == Method::kRows) {
    FillWithIdentity(memory.work, count);
  } else {
    FillWithIdentity(memory.totals, InWholeVectors(count));
  }
  if (method_ == Method::kJoinedColumns) {
    FillWithIdentity(memory.work, kJoinedRows * count);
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
    const cpu::Tile transposed = cpu::Tile::Dense(memory.work, DType::kFloat32,
                                                  InWholeVectors(tile_.rows));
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
    cpu::Cast(memory.work, loops_->total, memory.totals, DType::kFloat32,
              count);
  } else if (method_ == Method::kJoinedColumns) {
    Sweep(memory.work, count * kFloatBytes, {kJoinedRows, count},
          memory.totals);
  }
}

void TileReduction::FillWithIdentity(void* totals, int64_t count) const {
  std::fill_n(static_cast<float*>(totals), count,
              static_cast<float>(loops_->identity));
}

void TileReduction::Sweep(const std::byte* rows, int64_t row_stride,
                          cpu::Extent extent, void* totals) const {
  if (extent.rows == 0) return;
  loops_->sweep({rows, row_stride, extent, 0, 0, /*fresh=*/false},
                static_cast<float*>(totals));
}

}  // namespace gemops::fuse
