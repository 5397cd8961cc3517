#include "gemops/engines/attention/engine.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <initializer_list>

#include "gemops/device/cuda/launcher.h"
#include "gemops/device/status_macros.h"
#include "gemops/engines/attention/cuda/kernels.h"
#include "gemops/ops/launch.h"
#include "gemops/ops/layout.h"

namespace gemops::attention {
namespace {

using cuda::CeilDiv;
using cuda::Divider;

// A cache of up to so many bytes is fetched before its mask is known.
constexpr int64_t kSmallCacheBytes = int64_t{8} << 20;

// A call whose partial results would take more is cut into several.
constexpr int64_t kMostScratchBytes = int64_t{32} << 20;

bool HasVectors(const Heads& heads, int64_t width, DType dtype) {
  const int64_t offsets = reinterpret_cast<intptr_t>(heads.data) |
                          heads.batch_stride | heads.head_stride |
                          heads.row_stride | width * SizeOf(dtype);
  return heads.column_stride == SizeOf(dtype) &&
         offsets % cuda::kVectorBytes == 0;
}

// Whether the strides that the kernels walk fit 32 bits.
bool HasShortStrides(const Work& work) {
  const auto is_short = [](int64_t stride) {
    return Magnitude(stride) <= cuda::kMaxCount;
  };
  return is_short(work.keys.row_stride) && is_short(work.values.row_stride) &&
         std::ranges::all_of(
             std::array{work.query, work.keys, work.values, work.mask,
                        work.new_keys, work.new_values, work.cos, work.sin},
             is_short, &Heads::column_stride);
}

// Into how many blocks to cut each of so many tiles. A block is slow to start,
// so one wave of them is best, unless that would leave much of the GPU idle.
int64_t SplitsOf(int64_t tiles, const cuda::Launcher& launcher) {
  constexpr int64_t kWaves = 4;
  const int64_t wave = int64_t{kResidentBlocks} * launcher.multiprocessors();
  return 2 * tiles <= wave ? wave / tiles : CeilDiv(kWaves * wave, tiles);
}

// Cuts the work in two: along the batch, or else along the heads. The halves of
// one head of the cache both write its new rows, with the same bits.
std::array<Work, 2> Halves(const Work& work) {
  std::array halves = {work, work};
  auto& [first, second] = halves;
  const auto cut = [&](int32_t Work::* size, int32_t count,
                       int64_t Heads::* stride,
                       std::initializer_list<Heads*> moved) {
    first.*size = count;
    second.*size -= count;
    for (Heads* each : moved) each->data += count * (each->*stride);
  };
  const auto of_queries = {&second.query, &second.mask, &second.out};
  const auto of_cache = {&second.keys, &second.values, &second.new_keys,
                         &second.new_values};
  if (work.batch > 1) {
    cut(&Work::batch, work.batch / 2, &Heads::batch_stride,
        {&second.query, &second.mask, &second.out, &second.keys, &second.values,
         &second.new_keys, &second.new_values, &second.positions, &second.cos,
         &second.sin});
  } else if (work.cache_heads > 1) {
    cut(&Work::cache_heads, work.cache_heads / 2, &Heads::head_stride,
        of_cache);
    cut(&Work::heads, first.cache_heads * work.group(), &Heads::head_stride,
        of_queries);
  } else {
    cut(&Work::heads, work.heads / 2, &Heads::head_stride, of_queries);
  }
  return halves;
}

}  // namespace

absl::Status RunOnAccelerator(const Stream& stream, const Work& work) {
  if (!HasShortStrides(work)) {
    return absl::UnimplementedError(
        "neighbours in a head lie 2 GiB or more apart");
  }
  cuda::Launcher& launcher = cuda::Launcher::Of(stream);
  const bool has_vectors =
      work.dtype != DType::kFloat32 &&
      HasVectors(work.keys, work.width, work.dtype) &&
      HasVectors(work.values, work.value_width, work.dtype);
  const int most_width =
      has_vectors ? static_cast<int>(std::bit_ceil<unsigned>(
                        std::max({work.width, work.value_width, 64})))
                  : kMostWidth;
  const int64_t shared_rows = int64_t{work.group()} * work.queries;
  const int64_t tiles = CeilDiv(shared_rows, TileRows(most_width));
  const int64_t pieces =
      CeilDiv(work.length, int64_t{kWarps} * WarpPositions(most_width));
  const int64_t column_warps = CeilDiv(work.value_width, cuda::kWarp);
  const int64_t cache_heads = int64_t{work.batch} * work.cache_heads;
  // The result exists, so its rows cannot overflow.
  const int64_t rows = cache_heads * shared_rows;
  const int64_t row_bytes =
      pieces * column_warps * cuda::kWarp * int64_t{sizeof(float)};
  if (rows > std::max<int64_t>(kMostScratchBytes / row_bytes, work.queries)) {
    const auto [first, second] = Halves(work);
    GEMOPS_RETURN_IF_ERROR(RunOnAccelerator(stream, first));
    return RunOnAccelerator(stream, second);
  }
  const int64_t splits =
      std::min(pieces, SplitsOf(cache_heads * tiles, launcher));
  const int64_t blocks = cache_heads * tiles * splits;

  const size_t sums_bytes = rows * row_bytes;
  Scratch scratch(stream);
  GEMOPS_RETURN_IF_ERROR(
      scratch.Allocate(sums_bytes + rows * pieces * sizeof(Softmax)));
  const bool is_small = cache_heads * work.length *
                            (work.width + work.value_width) *
                            SizeOf(work.dtype) <=
                        kSmallCacheBytes;
  // A cluster spares a launch, but its blocks wait for one another. That costs
  // more if further blocks are waiting for their place.
  const bool merges =
      pieces == 1 ||
      (pieces <= std::min(launcher.largest_cluster(), kWarps) &&
       cache_heads * tiles * pieces <= launcher.multiprocessors());
  const Arguments args = {
      work,
      Divider(shared_rows),
      Divider(work.queries),
      Divider(work.cache_heads),
      Divider(tiles),
      Divider(splits),
      static_cast<uint32_t>(pieces),
      Divider(column_warps),
      reinterpret_cast<Softmax*>(scratch.data() + sums_bytes),
      reinterpret_cast<float*>(scratch.data()),
      launcher.bad_index(),
      /*speculates=*/is_small,
      merges};
  GEMOPS_RETURN_IF_ERROR(launcher.LaunchKernel(
      PieceKernel(work.dtype, most_width, has_vectors),
      {.blocks = blocks, .cluster = merges ? static_cast<int>(pieces) : 1},
      &args));
  if (merges) return absl::OkStatus();
  return launcher.LaunchKernel(
      MergeKernel(work.dtype),
      CeilDiv(rows * column_warps, pieces <= kWarps ? kWarps : 1), &args);
}

}  // namespace gemops::attention
