// Cuts the output, not the inputs, into equal tiles, so that every thread has
// the same work and each output cache line is completed while it is in cache.

#include "gemops/engines/join/join.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "gemops/ops/cpu/interleave.h"
#include "gemops/ops/cpu/tile.h"
#include "gemops/ops/cpu/tiler.h"
#include "gemops/ops/cpu/tuning.h"
#include "gemops/ops/cpu/workspace.h"

namespace gemops::shape {
namespace {

using cpu::Extent;
using cpu::Tile;

// The bytes that each piece should contribute to a tile, to amortize its call
// of CopyTile.
constexpr int64_t kShareBytes = 2048;
// The largest tile, which still fits in the L2 cache.
constexpr int64_t kMaxTileBytes = 256 << 10;
// The most rows in a tall tile, so that one cache line of each row stays in the
// L1 cache.
constexpr int64_t kMostTallRows = 128;

Tile TileOf(const Piece& piece) {
  return {const_cast<std::byte*>(piece.data), piece.dtype, piece.row_stride,
          piece.column_stride};
}

// If the pieces are two or three dense single columns, interleaves them into
// `to`, starting at the output's row `top`. Returns how many of the `rows` rows
// it filled: most of them, or 0 for other pieces.
int64_t InterleaveIfColumns(const Join& join, int64_t top, int64_t rows,
                            const Tile& to) {
  const int64_t ways = std::ssize(join.pieces);
  if (ways < 2 || ways > 3 || to.row_stride != ways * to.column_stride) {
    return 0;
  }
  cpu::WovenRows columns = {};
  for (int i = 0; i < ways; ++i) {
    const Piece& piece = join.pieces[i];
    if (piece.end - piece.begin != 1 || piece.dtype != join.dtype ||
        piece.row_stride != to.column_stride) {
      return 0;
    }
    columns[i] = const_cast<std::byte*>(piece.data) + top * piece.row_stride;
  }
  return cpu::Interleave(columns, static_cast<int>(ways), to, rows);
}

// Fills `to`, whose corner is the output's (`top`, `left`).
void FillTile(const Join& join, int64_t top, int64_t left, Extent extent,
              Tile to, bool streaming) {
  const int64_t woven = InterleaveIfColumns(join, top, extent.rows, to);
  if (woven == extent.rows) return;
  top += woven;
  extent.rows -= woven;
  to = to.At(woven, 0);

  const int64_t right = left + extent.columns;
  for (const Piece* piece =
           std::ranges::upper_bound(join.pieces, left, {}, &Piece::end);
       piece != join.pieces.end() && piece->begin < right; ++piece) {
    const int64_t begin = std::max(piece->begin, left);
    CopyTile(TileOf(*piece).At(top, begin - piece->begin),
             to.At(0, begin - left),
             {extent.rows, std::min(piece->end, right) - begin}, streaming);
  }
}

// Out of line, so that a small, plain join does not pay for its set-up.
[[gnu::noinline]] void JoinInTiles(Executor& executor, const Join& join) {
  const int64_t element = SizeOf(join.dtype);
  const int64_t first = join.pieces.front().begin;
  const int64_t width = join.pieces.back().end - first;
  const Tile out = {join.out, join.dtype, join.row_stride, element};
  const double bytes = 2 * static_cast<double>(join.rows * width * element);
  if (bytes <= cpu::kTaskBytes) {
    return FillTile(join, 0, first, {join.rows, width}, out.At(0, first),
                    /*streaming=*/false);
  }
  const bool streams = bytes >= cpu::StreamingBytes();

  const int64_t capacity =
      std::clamp(kShareBytes * std::ssize(join.pieces), cpu::kStageBytes,
                 join.rows > 1 ? kMaxTileBytes : cpu::kTaskBytes / 2) /
      element;
  // With many narrow pieces, the tile is made taller so that each piece still
  // contributes kShareBytes.
  const int64_t least_rows =
      std::min({join.rows, kMostTallRows,
                kShareBytes * std::ssize(join.pieces) / (width * element)});
  const int64_t rows = std::max<int64_t>({capacity / width, least_rows, 1});
  const Extent tile = {rows, std::min(width, capacity / rows)};
  // If some pieces are too narrow for non-temporal stores, the tile is
  // assembled in a staging buffer and streamed out from there.
  const bool assembles =
      streams && tile.rows > 1 && capacity * element == cpu::kStageBytes &&
      !std::ranges::all_of(join.pieces, [&](const Piece& piece) {
        return out.At(0, piece.begin)
            .SuitsStreaming({1, piece.end - piece.begin});
      });

  const int64_t across = cpu::CeilDiv(width, tile.columns);
  const int64_t tiles = cpu::CeilDiv(join.rows, tile.rows) * across;
  cpu::ParallelForBytes(executor, tiles, bytes, [&](int64_t i, int64_t end) {
    const cpu::Borrowed<cpu::Stage> stage;
    for (; i < end; ++i) {
      const int64_t top = i / across * tile.rows;
      const int64_t skipped = i % across * tile.columns;
      const Extent extent = {std::min(tile.rows, join.rows - top),
                             std::min(tile.columns, width - skipped)};
      const Tile to = out.At(top, first + skipped);
      const Tile staged = Tile::Dense(stage->bytes, join.dtype, extent.columns);
      FillTile(join, top, first + skipped, extent, assembles ? staged : to,
               streams && !assembles);
      if (assembles) CopyTile(staged, to, extent, /*streaming=*/true);
    }
    if (streams) cpu::FinishStreaming();
  });
}

absl::Status Run(const CompiledOf<Join>&, const Stream& stream,
                 const Join& join) {
  const int64_t element = SizeOf(join.dtype);
  const int64_t width = join.pieces.back().end - join.pieces.front().begin;
  const Tile out = {join.out, join.dtype, join.row_stride, element};
  // A single column is better interleaved with its neighbours.
  const auto has_plain_rows = [&](const Piece& piece) {
    return piece.dtype == join.dtype && piece.column_stride == element &&
           piece.end - piece.begin > 1;
  };
  if (join.rows * width * element > cpu::kTaskBytes / 2 ||
      !std::ranges::all_of(join.pieces, has_plain_rows)) {
    JoinInTiles(stream.executor(), join);
    return absl::OkStatus();
  }
  for (const Piece& piece : join.pieces) {
    CopyCachedRows(TileOf(piece), out.At(0, piece.begin),
                   {join.rows, piece.end - piece.begin});
  }
  return absl::OkStatus();
}

}  // namespace

const CompiledOf<Join>* JoinOnCpu(int) {
  static constexpr EngineOf<Join> kEngine = {Run};
  static constexpr CompiledOf<Join> kCompiled = {&kEngine};
  return &kCompiled;
}

}  // namespace gemops::shape
