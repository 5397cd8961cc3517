#include "gemops/engines/join/join.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

#include "gemops/device/cuda/block.h"
#include "gemops/device/cuda/launcher.h"
#include "gemops/device/status_macros.h"
#include "gemops/engines/join/cuda/interleave.h"
#include "gemops/engines/join/cuda/join.h"

namespace gemops::shape {
namespace {

using cuda::kVectorBytes;

constexpr int kMostPieces = cuda::kJoinCapacities[2];
// Leaves room in 31 bits for the padding of a row and of a block.
constexpr int64_t kMostElements = cuda::kMaxCount - (1 << 16);

int64_t RowBytes(const Join& join) {
  return (join.pieces.back().end - join.pieces.front().begin) *
         SizeOf(join.dtype);
}

// Whether the join takes longer than the overhead of several launches, or of
// one launch with a large table of pieces.
bool IsLarge(const Join& join) { return RowBytes(join) * join.rows >= 4 << 20; }

bool WarpsSpanPieces(const Join& join) {
  return RowBytes(join) < std::ssize(join.pieces) * cuda::kWarp * kVectorBytes;
}

absl::Status JoinBatch(const Stream& stream, const Join& join, bool converts) {
  const int64_t first = join.pieces.front().begin;
  const int64_t width = join.pieces.back().end - first;
  const bool fits =
      width < kMostElements / 2 &&
      std::ranges::all_of(
          join.pieces,
          [](const Piece& piece) {
            return piece.column_stride >> cuda::kColumnStrideBits == 0;
          });
  if (!fits || join.pieces.size() == 1) return JoinByCopies(stream, join);

  // A vector may span rows only if nothing lies between them.
  const int64_t element = SizeOf(join.dtype);
  const int64_t per_vector = kVectorBytes / element;
  const bool dense = join.rows == 1 || join.row_stride == width * element;
  const int64_t period =
      dense ? width : cuda::CeilDiv(width, per_vector) * per_vector;
  const int count = static_cast<int>(join.pieces.size());
  // Every block pays for copying a long table of pieces to shared memory, which
  // only helps if warps span pieces. Otherwise use the largest kernel, which
  // reads the table from its arguments.
  const bool reads_in_place = count > cuda::kJoinCapacities[0] &&
                              !WarpsSpanPieces(join) && IsLarge(join);
  const void* kernel = cuda::JoinKernel(join.dtype, converts,
                                        reads_in_place ? kMostPieces : count);

  const bool gathers =
      converts || std::ranges::any_of(join.pieces, [&](const Piece& piece) {
        const int64_t edges = reinterpret_cast<intptr_t>(piece.data) |
                              piece.row_stride | piece.begin * element;
        return piece.column_stride != element || edges % kVectorBytes != 0;
      });

  cuda::JoinArguments<kMostPieces> args;
  const int64_t most_rows = kMostElements / period;
  for (int64_t top = 0; top < join.rows; top += most_rows) {
    std::byte* out = join.out + top * join.row_stride + first * element;
    const int64_t skip =
        dense ? reinterpret_cast<intptr_t>(out) % kVectorBytes / element : 0;
    const int64_t elements = std::min(most_rows, join.rows - top) * period;
    args.shape = {out,
                  join.row_stride,
                  cuda::Divider(period),
                  static_cast<uint32_t>(width),
                  static_cast<uint32_t>(skip),
                  static_cast<uint32_t>(elements),
                  static_cast<uint32_t>(count),
                  static_cast<float>(count) / static_cast<float>(width),
                  gathers};
    for (int i = 0; i < count; ++i) {
      const Piece& piece = join.pieces[i];
      args.pieces[i] = {
          reinterpret_cast<uintptr_t>(piece.data) + top * piece.row_stride -
              (piece.begin - first) * piece.column_stride,
          piece.row_stride, static_cast<uint32_t>(piece.end - first),
          static_cast<uint32_t>(piece.column_stride),
          static_cast<uint32_t>(piece.dtype)};
    }
    const int64_t per_block = cuda::kThreads * cuda::kJoinVectors * per_vector;
    GEMOPS_RETURN_IF_ERROR(cuda::Launcher::Of(stream).LaunchKernel(
        kernel, cuda::CeilDiv(skip + elements, per_block), &args));
  }
  return absl::OkStatus();
}

bool IsVectorAligned(const std::byte* data) {
  return reinterpret_cast<uintptr_t>(data) % kVectorBytes == 0;
}

// Whether to use the interleaving kernel, because the pieces are so narrow that
// each output vector would take many small loads.
bool SuitsWeaving(const Join& join) {
  const int64_t element = SizeOf(join.dtype);
  const int64_t count = std::ssize(join.pieces);
  const auto is_dense = [&](const Piece& piece) {
    const int64_t columns = piece.end - piece.begin;
    return piece.dtype == join.dtype && IsVectorAligned(piece.data) &&
           piece.row_stride == columns * element &&
           (columns == 1 || piece.column_stride == element);
  };
  return element <= 2 && count <= cuda::kMostWoven &&
         RowBytes(join) < count * kVectorBytes && IsLarge(join) &&
         join.row_stride == RowBytes(join) && join.pieces.front().begin == 0 &&
         IsVectorAligned(join.out) &&
         std::ranges::all_of(join.pieces, is_dense);
}

absl::Status InterleaveRows(const Stream& stream, const Join& join) {
  const auto whole = [](int64_t rows) { return rows - rows % kVectorBytes; };
  cuda::InterleaveArguments args = {
      .out = join.out,
      .width = static_cast<uint32_t>(join.row_stride),
      .rows = whole(join.rows),
      .rows_per_block =
          static_cast<uint32_t>(whole(cuda::kWovenTileBytes / join.row_stride)),
      .count = 0,
      .pieces = {}};
  int64_t unit = sizeof(uint32_t);
  std::vector<Piece> rest(join.pieces.begin(), join.pieces.end());
  for (Piece& piece : rest) {
    args.pieces[args.count++] = {piece.data, cuda::Divider(piece.row_stride)};
    unit = std::gcd(unit, piece.row_stride);
    piece.data += args.rows * piece.row_stride;
  }
  GEMOPS_RETURN_IF_ERROR(cuda::Launcher::Of(stream).LaunchKernel(
      cuda::InterleaveKernel(static_cast<int>(unit)),
      cuda::CeilDiv(args.rows, args.rows_per_block), &args));
  if (args.rows == join.rows) return absl::OkStatus();
  return JoinBatch(stream,
                   {join.out + args.rows * join.row_stride, join.dtype,
                    join.rows - args.rows, join.row_stride, rest},
                   /*converts=*/false);
}

absl::Status Run(const CompiledOf<Join>&, const Stream& stream,
                 const Join& join) {
  if (SuitsWeaving(join)) return InterleaveRows(stream, join);
  const bool converts = std::ranges::any_of(
      join.pieces,
      [&](const Piece& piece) { return piece.dtype != join.dtype; });
  // The largest table is read straight from the kernel arguments, which
  // serializes a warp that spans several pieces. Such joins use smaller
  // batches, whose table is copied to shared memory.
  const size_t capacity = converts || (WarpsSpanPieces(join) && IsLarge(join))
                              ? cuda::kNearCapacity
                              : kMostPieces;
  for (size_t i = 0; i < join.pieces.size(); i += capacity) {
    Join batch = join;
    batch.pieces = join.pieces.subspan(i, capacity);
    GEMOPS_RETURN_IF_ERROR(JoinBatch(stream, batch, converts));
  }
  return absl::OkStatus();
}

}  // namespace

const CompiledOf<Join>* JoinOnAccelerator(int) {
  static constexpr EngineOf<Join> kEngine = {Run};
  static constexpr CompiledOf<Join> kCompiled = {&kEngine};
  return &kCompiled;
}

}  // namespace gemops::shape
