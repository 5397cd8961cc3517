// Cuts lines into tiles that stay in cache, and stages those that need it.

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

// Lines that are shorter than this go side by side, a lane each.
constexpr int64_t kShortLine = 32;
// Fewer columns than this would leave most lanes idle.
constexpr int64_t kNarrow = 8;
// Of one operand in a tile: what stays in L1, and the most that a piece takes.
constexpr int64_t kTileBytes = 8 << 10;
constexpr int64_t kPieceBytes = 16 << 10;
// Columns are read in runs of up to this many bytes.
constexpr int64_t kRunBytes = 1 << 10;
// Columns are read where they lie if they make whole vectors on any target, and
// their rows are near enough to spread over the cache.
constexpr int64_t kMostLanes = 16;
constexpr int64_t kWidestInPlace = 4 << 10;
constexpr int64_t kLevel2Bytes = 2 << 20;
// Up to this much of the columns' rows can be prefetched into the L2 cache.
constexpr int64_t kBandBytes = 512 << 10;
// A piece of a column that leaves a summary is long enough to pay for that.
// It is shorter if it is staged or has two inputs, to fit the caches.
constexpr int64_t kSummarizedColumn = 256;
// Such columns are copied in strips this wide, at least if their rows are long.
constexpr int64_t kStripBytes = 128;
constexpr int64_t kLongRowBytes = 2 << 10;
// A task adds up from the first to the second of these many lines.
constexpr int64_t kFewAccumulated = 16;
constexpr int64_t kManyAccumulated = 256;
// Tiles past the workspace get at most this many buffers, and so threads.
constexpr int64_t kMostBuffers = 64;
constexpr int64_t kMostBufferBytes = 256 << 20;

struct Buffers {
  alignas(kCacheLine) std::byte bytes[120 << 10];
};

constexpr int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t RoundUp(int64_t a, int64_t b) { return CeilDiv(a, b) * b; }

class LineTiler {
 public:
  LineTiler(const LineLoops& loops, const line::Program& program,
            const line::Lines& lines)
      : loops_(loops),
        rules_(loops.rules),
        program_(program),
        lines_(lines),
        lane_(Widened(lines.dtype)),
        by_outer_(lines.inner == 1 ||
                  (lines.inner < kNarrow && lines.outer > lines.inner)),
        side_by_side_(by_outer_ ? lines.outer : lines.inner),
        as_rows_(loops.columns[static_cast<int>(lane_)] == nullptr ||
                 (lines.inner < kNarrow && lines.length >= kShortLine)),
        bytes_(static_cast<double>(lines.Count() * lines.length) *
               SizeOf(lines.dtype) * (rules_.inputs + int{rules_.stores})),
        in_bands_(CanMapBands()),
        in_strips_(CanReadInPlace() && ShouldCopyStrips()),
        reads_in_place_(CanReadInPlace() && !in_strips_),
        stored_(CanReadInPlace() ? lines.dtype : lane_),
        streams_(ShouldStream()),
        writes_in_place_(!lines.output.data ||
                         (reads_in_place_ && (!streams_ || HasAlignedRows()))) {
    as_rows_ ? ShapeRows() : ShapeColumns();
    blocks_ = CeilDiv(side_by_side_, tile_lines_);
    pieces_ = CeilDiv(lines.length, piece_length_);
    tiles_ = blocks_ * pieces_ * (by_outer_ ? lines.inner : lines.outer);
  }

  absl::StatusOr<line::Leftovers> Run(line::Arena& arena) {
    GEMOPS_RETURN_IF_ERROR(Widen(lines_.weight, weight_, arena));
    GEMOPS_RETURN_IF_ERROR(Widen(lines_.bias, bias_, arena));
    const bool accumulates = rules_.accumulates && lines_.leaves;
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

    line::Leftovers left = {
        {}, accumulates ? tasks_ : pieces_, piece_length_, lines_.length};
    if (accumulates || (!rules_.stores && (lines_.leaves || pieces_ > 1))) {
      const int64_t each = accumulates ? 2 * lines_.length : 4 * lines_.Count();
      GEMOPS_DECLARE_OR_RETURN(array,
                               arena.Allocate(lane_, left.pieces * each));
      left.array = array;
      left_ = array.data;
    }

    ParallelForBytes(arena.stream().executor(), tasks_, bytes_ * rules_.passes,
                     [&](int64_t begin, int64_t end) {
                       const Borrowed<Buffers> near;
                       RunTasks(begin, end,
                                long_buffers ? long_buffers + begin * task_bytes
                                             : near->bytes);
                     });
    return left;
  }

 private:
  // Where a tile starts, and how much it has.
  struct Spot {
    int64_t outer;
    int64_t piece;
    int64_t inner;
    Extent extent;  // Lines, by positions.
  };

  LineLoops::Loop LoopFor(DType dtype) const {
    if (in_bands_) return loops_.bands[static_cast<int>(dtype)];
    return (as_rows_ ? loops_.rows : loops_.columns)[static_cast<int>(dtype)];
  }

  bool CanMapBands() const {
    return !as_rows_ && !by_outer_ && lines_.inner >= kMostLanes &&
           loops_.bands[static_cast<int>(lines_.dtype)] != nullptr &&
           lines_.output.data && lines_.output.dtype == lines_.dtype;
  }

  bool CanReadInPlace() const {
    if (in_bands_) return true;
    if (LoopFor(lines_.dtype) == nullptr ||
        (lines_.output.data && lines_.output.dtype != lines_.dtype)) {
      return false;
    }
    if (as_rows_) return lines_.inner == 1;
    return rules_.in_pieces && !by_outer_ && lines_.inner % kMostLanes == 0 &&
           lines_.inner * SizeOf(lines_.dtype) <= kWidestInPlace;
  }

  // Rows that are far apart crowd a few sets of the L1 cache, so each vector of
  // each pass fetches its cache line again. A dense copy costs less if the rows
  // are long, or many vectors share a cache line.
  bool ShouldCopyStrips() const {
    const int64_t size = SizeOf(lines_.dtype);
    const int64_t row = lines_.inner * size;
    const int64_t vector = loops_.vector_bytes / SizeOf(lane_) * size;
    return !as_rows_ && !rules_.stores &&
           (row >= kLongRowBytes ||
            (4 * vector <= kCacheLine && row % (4 * kCacheLine) == 0));
  }

  bool HasAlignedRows() const {
    int64_t run = in_bands_ ? lines_.inner : lines_.length;
    if (rules_.weights == line::Weights::kByChannel) {
      run = lines_.channel_length;
    }
    const int64_t edges =
        reinterpret_cast<intptr_t>(lines_.output.data) | run * SizeOf(stored_);
    return (as_rows_ || in_bands_) && edges % kCacheLine == 0;
  }

  bool ShouldStream() const {
    // Other rows' buffer must share the cache with this line's inputs and the
    // next's.
    const int64_t cached = (rules_.in_pieces ? 1 : lines_.length) *
                           SizeOf(stored_) * (2 * rules_.inputs + 1);
    return bytes_ >= StreamingBytes() &&
           (HasAlignedRows() || (!in_bands_ && cached <= kLevel2Bytes)) &&
           lines_.output.data != lines_.inputs[0].data;
  }

  int64_t KeptBytes() const {
    return rules_.keeps && (stored_ != lane_ || (streams_ && writes_in_place_))
               ? RoundUp(piece_length_ * SizeOf(lane_), kCacheLine)
               : 0;
  }

  void ShapeRows() {
    const int64_t size = SizeOf(stored_);
    piece_length_ = rules_.in_pieces
                        ? std::min(lines_.length, kPieceBytes / SizeOf(lane_))
                        : lines_.length;
    buffer_stride_ = piece_length_ * size;
    tile_lines_ =
        std::clamp<int64_t>(kTileBytes / buffer_stride_, 1, side_by_side_);
    buffer_bytes_ = RoundUp(tile_lines_ * buffer_stride_, kCacheLine);
  }

  void ShapeColumns() {
    const int64_t size = SizeOf(stored_);
    const int64_t all = RoundUp(side_by_side_ * size, kCacheLine);
    int64_t run = std::min(all, kRunBytes);
    if (reads_in_place_) run = side_by_side_ * size;
    piece_length_ = lines_.length;
    if (in_bands_) {
      run = std::min(run, kPieceBytes);
      piece_length_ =
          std::min(lines_.length, RoundUp(2 * kPieceBytes / run, kBandRows));
    } else if (in_strips_) {
      run = kStripBytes;
      piece_length_ = std::min(lines_.length, kPieceBytes / run);
    } else if (rules_.in_pieces && !by_outer_) {
      if (!rules_.stores && !reads_in_place_) {
        run = std::min(run, kRunBytes / 2);
      }
      const int64_t least = rules_.stores ? 1
                                          : kSummarizedColumn / rules_.inputs /
                                                (reads_in_place_ ? 1 : 2);
      piece_length_ =
          std::min(lines_.length, std::max(kPieceBytes / run, least));
    } else {
      const int64_t fitting = kPieceBytes / lines_.length;
      run = std::clamp(fitting - fitting % kCacheLine, kCacheLine, run);
    }
    tile_lines_ = run / size;
    // A column of wide rows would otherwise fall into a few sets of the cache.
    const bool pads = !reads_in_place_ && run % (8 * kCacheLine) == 0;
    buffer_stride_ = run + (pads ? kCacheLine : 0);
    buffer_bytes_ = piece_length_ * buffer_stride_;
  }

  // It follows from the shape alone, so no thread count changes a sum.
  int64_t AccumulatingTasks() const {
    const auto worthwhile =
        std::max(lines_.outer / kFewAccumulated,
                 static_cast<int64_t>(bytes_) / (8 * kTaskBytes));
    return std::clamp<int64_t>(std::max(std::min(worthwhile, kMostBuffers),
                                        lines_.outer / kManyAccumulated),
                               1, tiles_);
  }

  absl::Status Widen(line::Array array, const std::byte*& wide,
                     line::Arena& arena) const {
    wide = array.data;
    if (array.data == nullptr || array.dtype == lane_) return absl::OkStatus();
    const int64_t count = lines_.length / lines_.channel_length * lines_.groups;
    GEMOPS_DECLARE_OR_RETURN(copy, arena.Allocate(lane_, count));
    Cast(array.data, array.dtype, copy.data, lane_, count);
    wide = copy.data;
    return absl::OkStatus();
  }

  // Tiles go in the order of memory.
  Spot Locate(int64_t tile) const {
    const int64_t fastest = by_outer_ ? lines_.inner : blocks_;
    const int64_t slowest = tile / (fastest * pieces_);
    Spot spot = {slowest, tile / fastest % pieces_, tile % fastest, {}};
    int64_t& first = by_outer_ ? spot.outer : spot.inner;
    first *= tile_lines_;
    spot.extent = {
        std::min(tile_lines_, side_by_side_ - first),
        std::min(piece_length_, lines_.length - spot.piece * piece_length_)};
    return spot;
  }

  // The elements at `spot`, with a line in each row.
  Tile InMemory(const std::byte* data, DType dtype, int64_t outer_stride,
                const Spot& spot) const {
    const int64_t size = SizeOf(dtype);
    const int64_t offset = spot.outer * outer_stride +
                           spot.piece * piece_length_ * lines_.inner +
                           spot.inner;
    return {const_cast<std::byte*>(data) + offset * size, dtype,
            (by_outer_ ? outer_stride : 1) * size, lines_.inner * size};
  }
  Tile Input(int i, const Spot& spot) const {
    return InMemory(lines_.inputs[i].data, lines_.dtype,
                    lines_.inputs[i].outer_stride, spot);
  }

  // The tiles across the inner axis are together one stretch of memory.
  int64_t BandBytes() const {
    return piece_length_ * lines_.inner * SizeOf(lines_.dtype);
  }

  // Where a tile's passes start to prefetch an input: in the next tile or band.
  uintptr_t Ahead(int i, const Spot& spot, const Spot& next) const {
    auto ahead = reinterpret_cast<uintptr_t>(Input(i, next).data);
    if (!by_outer_) {
      ahead = reinterpret_cast<uintptr_t>(Input(i, spot).data) + BandBytes() +
              spot.inner * (spot.extent.columns - 1) * SizeOf(lines_.dtype);
    }
    // Staging has a prefetch of its own, which would wait for memory.
    return ahead + (reads_in_place_ || in_strips_ ? 0 : kCopyPrefetchBytes);
  }

  void RunTasks(int64_t begin, int64_t end, std::byte* buffers) const {
    if (!as_rows_ && !reads_in_place_ && side_by_side_ % tile_lines_ != 0) {
      // The padding is computed too, and some numbers are slow.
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
      if (rules_.accumulates && left_ != nullptr) {
        const int64_t bytes = lines_.length * SizeOf(lane_);
        sums = left_ + task * bytes;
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
      return as_rows_ ? tile : tile.Transposed();
    };
    const auto take_buffer = [&] {
      return Tile{std::exchange(buffers, buffers + buffer_bytes_), stored_,
                  buffer_stride_, SizeOf(stored_)};
    };
    const auto [lines, length] = spot.extent;
    const Extent extent = as_rows_ ? spot.extent : Extent{length, lines};
    LineTile tile = {};
    tile.lines = lines;
    tile.length = length;
    tile.first_line = spot.outer * lines_.inner + spot.inner;
    tile.line_step = by_outer_ ? lines_.inner : 1;
    tile.weight = weight_;
    tile.bias = bias_;
    tile.channel_length = lines_.channel_length;
    tile.groups = lines_.groups;
    tile.left = rules_.accumulates || left_ == nullptr
                    ? sums
                    : left_ + spot.piece * 4 * SizeOf(lane_);
    tile.pieces = rules_.accumulates ? tasks_ : pieces_;
    if (by_outer_ || BandBytes() <= kBandBytes) {
      tile.pace = 16 * SizeOf(lines_.dtype) / rules_.passes;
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
    if (lines_.output.data != nullptr) {
      home = oriented(InMemory(lines_.output.data, lines_.output.dtype,
                               lines_.length * lines_.inner, spot));
    }
    const Tile to = writes_in_place_ ? home : take_buffer();
    tile.output = to.data;
    tile.output_stride = to.row_stride;
    tile.streams = streams_ && writes_in_place_;
    tile.kept = KeptBytes() > 0 ? buffers : nullptr;
    LoopFor(stored_)(program_, tile);
    if (!writes_in_place_) CopyTile(to, home, extent, streams_);
  }

  const LineLoops& loops_;
  const line::Rules& rules_;
  const line::Program& program_;
  const line::Lines& lines_;
  const DType lane_;
  // Whether a tile's lines differ in their outer position, not their inner one.
  const bool by_outer_;
  const int64_t side_by_side_;  // The lines along that axis.
  const bool as_rows_;
  const double bytes_;
  const bool in_bands_;
  const bool in_strips_;
  const bool reads_in_place_;
  const DType stored_;  // What the loop reads and writes.
  const bool streams_;
  const bool writes_in_place_;

  int64_t tile_lines_ = 0;
  int64_t piece_length_ = 0;
  int64_t buffer_stride_ = 0;
  int64_t buffer_bytes_ = 0;
  int64_t blocks_ = 0;  // Of `tile_lines_` lines, side by side.
  int64_t pieces_ = 0;
  int64_t tiles_ = 0;
  int64_t tasks_ = 0;
  const std::byte* weight_ = nullptr;
  const std::byte* bias_ = nullptr;
  std::byte* left_ = nullptr;
};

absl::StatusOr<line::Leftovers> RunLines(const line::Compiled& loops,
                                         const line::Program& program,
                                         const line::Lines& lines,
                                         line::Arena& arena) {
  return LineTiler(static_cast<const LineLoops&>(loops), program, lines)
      .Run(arena);
}

absl::Status RunTeams(const line::Compiled& loops, const line::Program& program,
                      line::Teams teams, line::Arena& arena) {
  // A step takes about as long as reading a cache line.
  const double bytes = static_cast<double>(teams.count) *
                       static_cast<double>(teams.steps) * kCacheLine;
  ParallelForBytes(arena.stream().executor(), teams.count, bytes,
                   [&](int64_t begin, int64_t end) {
                     static_cast<const LineLoops&>(loops).teams(program, begin,
                                                                end);
                   });
  return absl::OkStatus();
}

}  // namespace

const line::Engine kLineEngine = {RunLines, RunTeams};

double LoadNumber(line::Array array, int64_t i) {
  return VisitDType(array.dtype, [&]<class T>(T) -> double {
    const T value = reinterpret_cast<const T*>(array.data)[i];
    return static_cast<std::conditional_t<sizeof(T) == 8, double, float>>(
        value);
  });
}

void StoreNumber(line::Array array, int64_t i, double value) {
  VisitDType(array.dtype, [&]<class T>(T) {
    if constexpr (IsFloating(DTypeOf<T>())) {
      reinterpret_cast<T*>(array.data)[i] =
          T(static_cast<std::conditional_t<sizeof(T) == 8, double, float>>(
              value));
    }
  });
}

void Scatter(const void* from, DType dtype, int64_t count, line::Array to,
             int64_t first, int64_t step) {
  const int64_t size = SizeOf(to.dtype);
  CopyTile(Tile::Dense(const_cast<void*>(from), dtype, count),
           {to.data + first * size, to.dtype, 0, step * size}, {1, count});
}

}  // namespace gemops::cpu
