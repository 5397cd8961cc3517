// Cuts rows into tiles that stay in cache. A tile whose dtype or layout the
// loops cannot read is staged: copied to a dense buffer first.

#include "gemops/engines/row/cpu/engine.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "gemops/device/status_macros.h"
#include "gemops/engines/row/engine.h"
#include "gemops/ops/cpu/tile.h"
#include "gemops/ops/cpu/tiler.h"
#include "gemops/ops/cpu/tuning.h"
#include "gemops/ops/cpu/workspace.h"
#include "gemops/ops/promote.h"

namespace gemops::cpu {
namespace {

// Rows shorter than this are processed like columns, one row per SIMD lane.
constexpr int64_t kShortRowLength = 32;
// Fewer columns than this would leave most lanes idle.
constexpr int64_t kNarrow = 8;
// Sizes in bytes of one operand's part of a tile: the size that stays in the L1
// cache, and the largest piece of a row.
constexpr int64_t kTileBytes = 8 << 10;
constexpr int64_t kPieceBytes = 16 << 10;
// A staged tile of columns is at most this many bytes wide.
constexpr int64_t kRunBytes = 1 << 10;
// Columns are read in place if their count is a multiple of kMostLanes, which
// makes whole vectors on any SIMD target, and their stride is at most
// kWidestInPlace bytes, which spreads them over the cache's sets.
constexpr int64_t kMostLanes = 16;
constexpr int64_t kWidestInPlace = 4 << 10;
constexpr int64_t kLevel2Bytes = 2 << 20;
// The next band of a matrix of columns is prefetched into the L2 cache only if
// it has at most this many bytes; see BandBytes().
constexpr int64_t kBandBytes = 512 << 10;
// The minimum length of a piece of a column that writes a partial, which
// amortizes that write. It is halved for a staged piece, and again for two
// inputs, to fit the caches.
constexpr int64_t kSummarizedColumn = 256;
// Where ShouldCopyStrips() holds, columns are staged in strips of kStripBytes.
// A matrix counts as wide there if its rows have at least kLongRowBytes.
constexpr int64_t kStripBytes = 128;
constexpr int64_t kLongRowBytes = 2 << 10;
// The target minimum and maximum number of rows that one task accumulates.
constexpr int64_t kFewAccumulated = 16;
constexpr int64_t kManyAccumulated = 256;
// If a task's buffers do not fit in the thread's workspace, they are allocated
// for at most this many tasks and bytes, which also limits the threads.
constexpr int64_t kMostBuffers = 64;
constexpr int64_t kMostBufferBytes = 256 << 20;

struct Buffers {
  alignas(kCacheLine) std::byte bytes[120 << 10];
};

constexpr int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t RoundUp(int64_t a, int64_t b) { return CeilDiv(a, b) * b; }

class RowTiler {
 public:
  RowTiler(const RowLoops& loops, const row::ProgramBytes& program,
           const row::Rows& rows)
      : loops_(loops),
        rules_(loops.rules),
        program_(program),
        rows_(rows),
        lane_(Widened(rows.dtype)),
        by_outer_(rows.inner == 1 ||
                  (rows.inner < kNarrow && rows.outer > rows.inner)),
        side_by_side_(by_outer_ ? rows.outer : rows.inner),
        along_rows_(loops.columns[static_cast<int>(lane_)] == nullptr ||
                    (rows.inner < kNarrow && rows.length >= kShortRowLength)),
        bytes_(static_cast<double>(rows.Count() * rows.length) *
               SizeOf(rows.dtype) * (rules_.inputs + int{rules_.stores})),
        in_bands_(CanMapBands()),
        in_strips_(CanReadInPlace() && ShouldCopyStrips()),
        reads_in_place_(CanReadInPlace() && !in_strips_),
        stored_(CanReadInPlace() ? rows.dtype : lane_),
        streams_(ShouldStream()),
        writes_in_place_(!rows.output.data ||
                         (reads_in_place_ && (!streams_ || HasAlignedRows()))) {
    along_rows_ ? ShapeRows() : ShapeColumns();
    blocks_ = CeilDiv(side_by_side_, tile_rows_);
    pieces_ = CeilDiv(rows.length, piece_length_);
    tiles_ = blocks_ * pieces_ * (by_outer_ ? rows.inner : rows.outer);
  }

  absl::StatusOr<row::Partials> Run(row::Arena& arena) {
    GEMOPS_RETURN_IF_ERROR(Widen(rows_.weight, weight_, arena));
    GEMOPS_RETURN_IF_ERROR(Widen(rows_.bias, bias_, arena));
    const bool accumulates = rules_.accumulates && rows_.writes_partials;
    tasks_ = accumulates ? AccumulatingTasks() : tiles_;

    const int64_t task_bytes =
        KeptBytes() + buffer_bytes_ * ((reads_in_place_ ? 0 : rules_.inputs) +
                                       int{!writes_in_place_});
    std::byte* long_buffers = nullptr;
    if (std::cmp_greater(task_bytes, sizeof(Buffers))) {
      tasks_ = std::min(
          tasks_,
          std::clamp<int64_t>(kMostBufferBytes / task_bytes, 1, kMostBuffers));
      GEMOPS_DECLARE_OR_RETURN(
          array, arena.Allocate(DType::kUInt8, tasks_ * task_bytes));
      long_buffers = array.data;
    }

    row::Partials partials = {
        {}, accumulates ? tasks_ : pieces_, piece_length_, rows_.length};
    if (accumulates ||
        (!rules_.stores && (rows_.writes_partials || pieces_ > 1))) {
      const int64_t each = accumulates ? 2 * rows_.length : 4 * rows_.Count();
      GEMOPS_DECLARE_OR_RETURN(array,
                               arena.Allocate(lane_, partials.pieces * each));
      partials.array = array;
      remaining_ = array.data;
    }

    // Arithmetic on 16-bit floats takes as long as on float32.
    const double cost =
        bytes_ * rules_.passes * SizeOf(lane_) / SizeOf(rows_.dtype);
    ParallelForBytes(arena.stream().executor(), tasks_, cost,
                     [&](int64_t begin, int64_t end) {
                       const Borrowed<Buffers> near;
                       RunTasks(begin, end,
                                long_buffers ? long_buffers + begin * task_bytes
                                             : near->bytes);
                     });
    return partials;
  }

 private:
  // The position and extent of a tile.
  struct Spot {
    int64_t outer;
    int64_t piece;
    int64_t inner;
    Extent extent;  // The tile's rows, and its elements along each row.
  };

  RowLoops::Loop LoopFor(DType dtype) const {
    if (in_bands_) return loops_.bands[static_cast<int>(dtype)];
    return (along_rows_ ? loops_.rows
                        : loops_.columns)[static_cast<int>(dtype)];
  }

  bool CanMapBands() const {
    return !along_rows_ && !by_outer_ && rows_.inner >= kMostLanes &&
           loops_.bands[static_cast<int>(rows_.dtype)] != nullptr &&
           rows_.output.data && rows_.output.dtype == rows_.dtype;
  }

  bool CanReadInPlace() const {
    if (in_bands_) return true;
    if (LoopFor(rows_.dtype) == nullptr ||
        (rows_.output.data && rows_.output.dtype != rows_.dtype)) {
      return false;
    }
    if (along_rows_) return rows_.inner == 1;
    return rules_.in_pieces && !by_outer_ && rows_.inner % kMostLanes == 0 &&
           rows_.inner * SizeOf(rows_.dtype) <= kWidestInPlace;
  }

  // Columns with a large stride crowd a few sets of the L1 cache, so each
  // vector of each pass fetches its cache line again. A dense copy costs less
  // if the matrix is wide, or many vectors share a cache line.
  bool ShouldCopyStrips() const {
    const int64_t size = SizeOf(rows_.dtype);
    const int64_t row = rows_.inner * size;
    const int64_t vector = loops_.vector_bytes / SizeOf(lane_) * size;
    return !along_rows_ && !rules_.stores &&
           (row >= kLongRowBytes ||
            (4 * vector <= kCacheLine && row % (4 * kCacheLine) == 0));
  }

  bool HasAlignedRows() const {
    int64_t run = in_bands_ ? rows_.inner : rows_.length;
    if (rules_.weights == row::Weights::kByChannel) {
      run = rows_.channel_length;
    }
    const int64_t edges =
        reinterpret_cast<intptr_t>(rows_.output.data) | run * SizeOf(stored_);
    return (along_rows_ || in_bands_) && edges % kCacheLine == 0;
  }

  bool ShouldStream() const {
    // Misaligned rows are written to a buffer, then copied out with
    // non-temporal stores. The buffer must fit in the L2 cache together with
    // the inputs of this row and of the next.
    const int64_t cached = (rules_.in_pieces ? 1 : rows_.length) *
                           SizeOf(stored_) * (2 * rules_.inputs + 1);
    return bytes_ >= StreamingBytes() &&
           (HasAlignedRows() || (!in_bands_ && cached <= kLevel2Bytes)) &&
           rows_.output.data != rows_.inputs[0].data;
  }

  int64_t KeptBytes() const {
    return rules_.keeps && (stored_ != lane_ || (streams_ && writes_in_place_))
               ? RoundUp(piece_length_ * SizeOf(lane_), kCacheLine)
               : 0;
  }

  void ShapeRows() {
    const int64_t size = SizeOf(stored_);
    piece_length_ = rules_.in_pieces
                        ? std::min(rows_.length, kPieceBytes / SizeOf(lane_))
                        : rows_.length;
    buffer_stride_ = piece_length_ * size;
    tile_rows_ =
        std::clamp<int64_t>(kTileBytes / buffer_stride_, 1, side_by_side_);
    buffer_bytes_ = RoundUp(tile_rows_ * buffer_stride_, kCacheLine);
  }

  void ShapeColumns() {
    const int64_t size = SizeOf(stored_);
    const int64_t all = RoundUp(side_by_side_ * size, kCacheLine);
    int64_t run = std::min(all, kRunBytes);
    if (reads_in_place_) run = side_by_side_ * size;
    piece_length_ = rows_.length;
    if (in_bands_) {
      run = std::min(run, kPieceBytes);
      piece_length_ =
          std::min(rows_.length, RoundUp(2 * kPieceBytes / run, kBandRows));
    } else if (in_strips_) {
      run = kStripBytes;
      piece_length_ = std::min(rows_.length, kPieceBytes / run);
    } else if (rules_.in_pieces && !by_outer_) {
      if (!rules_.stores && !reads_in_place_) {
        run = std::min(run, kRunBytes / 2);
      }
      const int64_t least = rules_.stores ? 1
                                          : kSummarizedColumn / rules_.inputs /
                                                (reads_in_place_ ? 1 : 2);
      piece_length_ =
          std::min(rows_.length, std::max(kPieceBytes / run, least));
    } else {
      const int64_t fitting = kPieceBytes / rows_.length;
      run = std::clamp(fitting - fitting % kCacheLine, kCacheLine, run);
    }
    tile_rows_ = run / size;
    // Without padding, a column of a wide matrix would fall into a few sets of
    // the cache.
    const bool pads = !reads_in_place_ && run % (8 * kCacheLine) == 0;
    buffer_stride_ = run + (pads ? kCacheLine : 0);
    buffer_bytes_ = piece_length_ * buffer_stride_;
  }

  // The number of tasks depends on the shape alone, so the thread count cannot
  // change a sum.
  int64_t AccumulatingTasks() const {
    const auto worthwhile =
        std::max(rows_.outer / kFewAccumulated,
                 static_cast<int64_t>(bytes_) / (8 * kTaskBytes));
    return std::clamp<int64_t>(std::max(std::min(worthwhile, kMostBuffers),
                                        rows_.outer / kManyAccumulated),
                               1, tiles_);
  }

  absl::Status Widen(row::Array array, const std::byte*& wide,
                     row::Arena& arena) const {
    wide = array.data;
    if (array.data == nullptr || array.dtype == lane_) return absl::OkStatus();
    const int64_t count = rows_.length / rows_.channel_length * rows_.groups;
    GEMOPS_DECLARE_OR_RETURN(copy, arena.Allocate(lane_, count));
    Cast(array.data, array.dtype, copy.data, lane_, count);
    wide = copy.data;
    return absl::OkStatus();
  }

  // Returns the position of tile number `tile`. Tiles are numbered in memory
  // order.
  Spot Locate(int64_t tile) const {
    const int64_t fastest = by_outer_ ? rows_.inner : blocks_;
    const int64_t slowest = tile / (fastest * pieces_);
    Spot spot = {slowest, tile / fastest % pieces_, tile % fastest, {}};
    int64_t& first = by_outer_ ? spot.outer : spot.inner;
    first *= tile_rows_;
    spot.extent = {
        std::min(tile_rows_, side_by_side_ - first),
        std::min(piece_length_, rows_.length - spot.piece * piece_length_)};
    return spot;
  }

  // Returns an operand's elements at `spot`, as a matrix with one row for each
  // of the tile's rows.
  Tile InMemory(const std::byte* data, DType dtype, int64_t outer_stride,
                const Spot& spot) const {
    const int64_t size = SizeOf(dtype);
    const int64_t offset = spot.outer * outer_stride +
                           spot.piece * piece_length_ * rows_.inner +
                           spot.inner;
    return {const_cast<std::byte*>(data) + offset * size, dtype,
            (by_outer_ ? outer_stride : 1) * size, rows_.inner * size};
  }
  Tile Input(int i, const Spot& spot) const {
    return InMemory(rows_.inputs[i].data, rows_.dtype,
                    rows_.inputs[i].outer_stride, spot);
  }

  // The size of a band: all the tiles across the inner axis, which together are
  // contiguous in memory.
  int64_t BandBytes() const {
    return piece_length_ * rows_.inner * SizeOf(rows_.dtype);
  }

  // The address from which a tile's passes prefetch input `i`. It lies in the
  // next tile or the next band.
  uintptr_t Ahead(int i, const Spot& spot, const Spot& next) const {
    auto ahead = reinterpret_cast<uintptr_t>(Input(i, next).data);
    if (!by_outer_) {
      ahead = reinterpret_cast<uintptr_t>(Input(i, spot).data) + BandBytes() +
              spot.inner * (spot.extent.columns - 1) * SizeOf(rows_.dtype);
    }
    // The staging copy prefetches kCopyPrefetchBytes ahead itself. Start that
    // much further on, so that its prefetches do not wait for memory.
    return ahead + (reads_in_place_ || in_strips_ ? 0 : kCopyPrefetchBytes);
  }

  void RunTasks(int64_t begin, int64_t end, std::byte* buffers) const {
    if (!along_rows_ && !reads_in_place_ && side_by_side_ % tile_rows_ != 0) {
      // The loops also compute on a partial tile's padding. Zero it, since
      // leftover values such as denormals can be slow.
      std::memset(buffers, 0, rules_.inputs * buffer_bytes_);
    }
    const auto first_of = [&](int64_t task) {
      return tiles_ / tasks_ * task + std::min(task, tiles_ % tasks_);
    };
    const int64_t last = first_of(end) - 1;
    int64_t tile = first_of(begin);
    Spot next = Locate(tile);
    for (int64_t task = begin; task < end; ++task) {
      std::byte* sums = nullptr;
      if (rules_.accumulates && remaining_ != nullptr) {
        const int64_t bytes = rows_.length * SizeOf(lane_);
        sums = remaining_ + task * bytes;
        std::memset(sums, 0, bytes);
        std::memset(sums + tasks_ * bytes, 0, bytes);
      }
      for (const int64_t stop = first_of(task + 1); tile < stop; ++tile) {
        const Spot spot = next;
        if (tile < last) next = Locate(tile + 1);
        RunTile(spot, next, buffers, sums);
      }
    }
    if (streams_) FinishStreaming();
  }

  void RunTile(const Spot& spot, const Spot& next, std::byte* buffers,
               std::byte* sums) const {
    const auto oriented = [&](Tile tile) {
      return along_rows_ ? tile : tile.Transposed();
    };
    const auto take_buffer = [&] {
      return Tile{std::exchange(buffers, buffers + buffer_bytes_), stored_,
                  buffer_stride_, SizeOf(stored_)};
    };
    const auto [rows, length] = spot.extent;
    const Extent extent = along_rows_ ? spot.extent : Extent{length, rows};
    RowTile tile = {};
    tile.rows = rows;
    tile.length = length;
    tile.first_row = spot.outer * rows_.inner + spot.inner;
    tile.row_step = by_outer_ ? rows_.inner : 1;
    tile.weight = weight_;
    tile.bias = bias_;
    tile.channel_length = rows_.channel_length;
    tile.groups = rows_.groups;
    tile.partials = rules_.accumulates || remaining_ == nullptr
                        ? sums
                        : remaining_ + spot.piece * 4 * SizeOf(lane_);
    tile.pieces = rules_.accumulates ? tasks_ : pieces_;
    if (by_outer_ || BandBytes() <= kBandBytes) {
      tile.pace = 16 * SizeOf(rows_.dtype) / rules_.passes;
    }

    for (int i = 0; i < rules_.inputs; ++i) {
      Tile from = oriented(Input(i, spot));
      if (!reads_in_place_) {
        const Tile buffer = take_buffer();
        CopyTile(from, buffer, extent);
        from = buffer;
      }
      tile.inputs[i] = from.data;
      tile.input_strides[i] = from.row_stride;
      tile.ahead[i] = Ahead(i, spot, next);
    }
    Tile home = {};
    if (rows_.output.data != nullptr) {
      home = oriented(InMemory(rows_.output.data, rows_.output.dtype,
                               rows_.length * rows_.inner, spot));
    }
    const Tile to = writes_in_place_ ? home : take_buffer();
    tile.output = to.data;
    tile.output_stride = to.row_stride;
    tile.streams = streams_ && writes_in_place_;
    tile.kept = KeptBytes() > 0 ? buffers : nullptr;
    LoopFor(stored_)(program_, tile);
    if (!writes_in_place_) CopyTile(to, home, extent, streams_);
  }

  const RowLoops& loops_;
  const row::RowRules& rules_;
  const row::ProgramBytes& program_;
  const row::Rows& rows_;
  const DType lane_;
  // Whether a tile's rows differ in their outer position, not their inner one.
  const bool by_outer_;
  const int64_t side_by_side_;  // The rows along that axis.
  const bool along_rows_;
  const double bytes_;
  const bool in_bands_;
  const bool in_strips_;
  const bool reads_in_place_;
  const DType stored_;  // The dtype that the loop reads and writes.
  const bool streams_;
  const bool writes_in_place_;

  int64_t tile_rows_ = 0;
  int64_t piece_length_ = 0;
  int64_t buffer_stride_ = 0;
  int64_t buffer_bytes_ = 0;
  int64_t blocks_ = 0;  // The tiles along the axis of `side_by_side_`.
  int64_t pieces_ = 0;
  int64_t tiles_ = 0;
  int64_t tasks_ = 0;
  const std::byte* weight_ = nullptr;
  const std::byte* bias_ = nullptr;
  std::byte* remaining_ = nullptr;
};

absl::StatusOr<row::Partials> RunRows(const row::Compiled& loops,
                                      const row::ProgramBytes& program,
                                      const row::Rows& rows,
                                      row::Arena& arena) {
  return RowTiler(static_cast<const RowLoops&>(loops), program, rows)
      .Run(arena);
}

absl::Status RunTaskGroups(const row::Compiled& loops,
                           const row::ProgramBytes& program,
                           row::TaskGroups task_groups, row::Arena& arena) {
  // Estimates the cost in bytes: one loop iteration of a task takes about as
  // long as reading a cache line, and what a task does once as long as four.
  const double bytes = static_cast<double>(task_groups.count) *
                       (static_cast<double>(task_groups.steps) + 4) *
                       kCacheLine;
  ParallelForBytes(arena.stream().executor(), task_groups.count, bytes,
                   [&](int64_t begin, int64_t end) {
                     static_cast<const RowLoops&>(loops).task_groups(
                         program, begin, end);
                   });
  return absl::OkStatus();
}

}  // namespace

const row::Engine kRowEngine = {RunRows, RunTaskGroups};

double LoadNumber(row::Array array, int64_t i) {
  return VisitDType(array.dtype, [&]<class T>(T) -> double {
    const T value = reinterpret_cast<const T*>(array.data)[i];
    return static_cast<std::conditional_t<sizeof(T) == 8, double, float>>(
        value);
  });
}

void StoreNumber(row::Array array, int64_t i, double value) {
  VisitDType(array.dtype, [&]<class T>(T) {
    if constexpr (IsFloating(DTypeOf<T>())) {
      reinterpret_cast<T*>(array.data)[i] =
          T(static_cast<std::conditional_t<sizeof(T) == 8, double, float>>(
              value));
    }
  });
}

void Scatter(const void* from, DType dtype, int64_t count, row::Array to,
             int64_t first, int64_t step) {
  const int64_t size = SizeOf(to.dtype);
  CopyTile(Tile::Dense(const_cast<void*>(from), dtype, count),
           {to.data + first * size, to.dtype, 0, step * size}, {1, count});
}

}  // namespace gemops::cpu
