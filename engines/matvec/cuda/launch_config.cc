#include "gemops/engines/matvec/cuda/launch_config.h"

#include <algorithm>

namespace gemops::matvec {
namespace {

using cuda::CeilDiv;
using cuda::kVectorBytes;

// What one stage leaves of the 64 KiB that the smallest GPUs give a block.
constexpr int64_t kMostKeptBytes =
    (64 << 10) - cuda::kStaticSharedBytes - kStageBytes;

int64_t KeptBytes(const Work& work) {
  return work.rows * KeptRowStride(work.inputs * SizeOf(work.dtype));
}

// Whether lines of `bytes`, `stride` apart, are whole aligned vectors.
bool AreVectors(const std::byte* data, int64_t stride, int64_t bytes) {
  return (reinterpret_cast<intptr_t>(data) | stride | bytes) % kVectorBytes ==
         0;
}

Layout LayoutOfCodes(const Work& work, const Product& product) {
  const Format& format = work.format;
  const auto& [data, row_stride, column_stride] = product.weight;
  const int per_byte = format.packing == Packing::kNone ? 1 : 2;
  const bool has_dense_scales =
      format.group == work.inputs ||
      product.scales.column_stride == SizeOf(format.scale_dtype);
  if (work.dtype == DType::kFloat32 || format.dtype == DType::kFloat8E5M2 ||
      column_stride != 1 || !has_dense_scales ||
      format.group % (kVectorBytes * per_byte) != 0 ||
      !AreVectors(data, row_stride, work.inputs / per_byte)) {
    return Layout::kAny;
  }
  if (format.dtype == DType::kFloat8E4M3FN) return Layout::kFloat8;
  if (per_byte == 1) return Layout::kBytes;
  return format.scale_dtype == work.dtype ? Layout::kNibbles
                                          : Layout::kWideNibbles;
}

}  // namespace

Layout LayoutOf(const Work& work, const Product& product) {
  if (work.format.is_quantized()) return LayoutOfCodes(work, product);
  const auto& [data, row_stride, column_stride] = product.weight;
  const int64_t size = SizeOf(work.dtype);
  if (work.inputs * size % kVectorBytes != 0) return Layout::kAny;
  if (column_stride == size && AreVectors(data, row_stride, 0)) {
    return Layout::kRows;
  }
  return row_stride == size &&
                 AreVectors(data, column_stride, product.outputs * size)
             ? Layout::kColumns
             : Layout::kAny;
}

bool CanKeepInput(const Work& work) {
  return work.inputs * SizeOf(work.dtype) % kVectorBytes == 0 &&
         SumBytes(work.rows) + KeptBytes(work) <= kMostKeptBytes;
}

LaunchConfig::LaunchConfig(const Work& work, const LaunchOptions& options,
                           const cuda::Launcher& launcher)
    : arguments{work,
                {},
                cuda::Divider(std::max<int64_t>(work.format.group, 1)),
                0,
                options.has_settled_weights,
                CanKeepInput(work)} {
  int64_t tiles = 0;
  for (int i = 0; i < kMostProducts; ++i) {
    if (i < work.count) {
      tiles += CeilDiv(work.products[i].outputs, kTileOutputs);
    }
    arguments.tile_ends[i] = tiles;
  }
  if (options.are_joined) tiles = arguments.tile_ends[0];
  grid.blocks =
      std::min(tiles, int64_t{kResidentBlocks} * launcher.multiprocessors());

  const int other_bytes =
      SumBytes(work.rows) +
      (arguments.keeps_input ? static_cast<int>(KeptBytes(work)) : 0);
  // With at most one block for each multiprocessor, a block may take a little
  // over half of the shared memory, which can gain it a stage.
  const int room = launcher.most_shared_bytes() / kResidentBlocks +
                   (tiles <= launcher.multiprocessors() ? kStageBytes / 4 : 0);
  const int stages =
      std::clamp((room - other_bytes) / kStageBytes, 1, kMostStages);
  arguments.stages = stages;
  grid.shared_bytes = stages * kStageBytes + other_bytes;
}

}  // namespace gemops::matvec
