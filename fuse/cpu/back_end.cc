// The CPU's back end: it cuts a kernel's elements into tiles that stay in
// cache, and runs the kernel's TileProgram on each.

#include "gemops/fuse/kernel/back_end.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <mutex>

#include "absl/container/fixed_array.h"
#include "gemops/device/cause.h"
#include "gemops/engines/gather/cpu/tiles.h"
#include "gemops/engines/map/cpu/feed.h"
#include "gemops/fuse/cpu/tile_program.h"
#include "gemops/index/locate.h"
#include "gemops/ops/cpu/tiler.h"

namespace gemops::fuse {
namespace {

using cpu::CeilDiv;
using cpu::Extent;

// A kernel's program, and the grid of work items that threads share.
struct Work {
  explicit Work(const Kernel& own)
      : kernel(own),
        program(own),
        elements(static_cast<double>(own.InnerCount() * own.OuterCount())),
        bytes(elements * static_cast<double>(program.tiling.bytes_per_element)),
        across(own.traversal == Traversal::kRows
                   ? own.PieceCount()
                   : program.tiling.columns.tiles()),
        down(own.traversal == Traversal::kColumns
                 ? own.PieceCount()
                 : program.tiling.rows.tiles()) {}

  // Whether results should be stored past the caches. That saves nothing if a
  // result replaces an input, whose cache lines are read anyway.
  bool WantsStreamingStores(Buffers buffers) const {
    const auto is_in_place = [&](const Instruction& store) {
      const auto loads_it = [&](const Instruction& each) {
        return each.opcode == Opcode::kLoad &&
               buffers[each.access.node] == buffers[store.access.node];
      };
      return store.opcode == Opcode::kStore &&
             std::ranges::any_of(kernel.instructions, loads_it);
    };
    return bytes >= cpu::StreamingBytes() &&
           std::ranges::none_of(kernel.instructions, is_in_place);
  }

  const Kernel& kernel;
  const TileProgram program;
  const double elements;
  const double bytes;
  // The grid is this wide and this high.
  const int64_t across;
  const int64_t down;
};

// One thread's share of the work items.
class Task {
 public:
  Task(const Work& work, Buffers buffers, bool streams)
      : work_(work),
        kernel_(work.kernel),
        program_(work.program),
        rows_(program_.tiling.rows),
        columns_(program_.tiling.columns),
        buffers_(buffers),
        streams_(streams),
        memory_(std::make_unique_for_overwrite<Line[]>(
            program_.scratch_bytes / sizeof(Line) + 1)),
        scratch_(memory_[0].bytes),
        tiles_(program_.locations.size()),
        box_(program_.tiling.first) {
    for (size_t s = 0; s < tiles_.size(); ++s) {
      const Location& location = program_.locations[s];
      tiles_[s] = {location.kind == Location::Kind::kConstant
                       ? const_cast<std::byte*>(location.number.bytes)
                       : scratch_ + location.offset,
                   location.dtype, location.row_stride, location.column_stride};
      if (location.kind == Location::Kind::kMemory ||
          location.kind == Location::Kind::kRow) {
        moving_.push_back(static_cast<int>(s));
      }
    }
  }

  absl::Status Run(int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; ++item) {
      const int64_t across = item % work_.across;
      const int64_t down = item / work_.across;
      if (kernel_.traversal == Traversal::kRows) {
        RunRows(rows_.StartOf(down), across);
      } else if (kernel_.traversal == Traversal::kColumns) {
        RunColumns(columns_.StartOf(across), down);
      } else {
        MoveDown(rows_.StartOf(down), rows_.count());
        MoveAcross(columns_.StartOf(across), columns_.count());
        RunTile(program_.passes[0]);
      }
    }
    if (streams_) cpu::FinishStreaming();
    return status_;
  }

 private:
  struct Line {
    alignas(cpu::kCacheLine) std::byte bytes[cpu::kCacheLine];
  };

  TileReduction::Memory MemoryOf(const Pass::Total& total) const {
    return {scratch_ + total.totals, scratch_ + total.work};
  }

  void MoveDown(int64_t start, int64_t end) {
    extent_.rows = rows_.MoveTo(start, end, box_);
  }
  void MoveAcross(int64_t start, int64_t end) {
    extent_.columns = columns_.MoveTo(start, end, box_);
    column_ = start;
  }

  void Locate() {
    for (const int s : moving_) {
      const Location& location = program_.locations[s];
      if (location.kind == Location::Kind::kRow) {
        tiles_[s].data =
            scratch_ + location.offset + column_ * SizeOf(location.dtype);
        continue;
      }
      int64_t offset = location.access->offset;
      for (int axis = 0; axis < kernel_.rank(); ++axis) {
        offset += box_.starts[axis] * location.access->strides[axis];
      }
      tiles_[s].data = buffers_[location.access->node] + offset;
    }
  }

  void RunRows(int64_t row, int64_t piece) {
    const int64_t begin = columns_.StartOfPiece(piece, kernel_.piece);
    const int64_t end = columns_.StartOfPiece(piece + 1, kernel_.piece);
    MoveDown(row, rows_.count());
    for (const Pass& pass : program_.passes) {
      MoveAcross(begin, end);
      if (!pass.before.empty()) Locate();
      for (const TileOp& op : pass.before) Run(pass, op);
      BeginTotals(pass, extent_.rows);
      for (int64_t at = begin; at < end && !pass.each.empty();
           at += extent_.columns) {
        if (at != begin) MoveAcross(at, end);
        RunTile(pass);
      }
      FinishTotals(pass, piece * rows_.count() + row, extent_.rows);
    }
  }

  void RunColumns(int64_t column, int64_t piece) {
    const Pass& pass = program_.passes[0];
    const int64_t begin = rows_.StartOfPiece(piece, kernel_.piece);
    const int64_t end = rows_.StartOfPiece(piece + 1, kernel_.piece);
    MoveAcross(column, columns_.count());
    BeginTotals(pass, extent_.columns);
    for (int64_t at = begin; at < end; at += extent_.rows) {
      MoveDown(at, end);
      RunTile(pass);
    }
    FinishTotals(pass, piece * columns_.count() + column, extent_.columns);
  }

  void BeginTotals(const Pass& pass, int64_t count) const {
    for (const Pass::Total& total : pass.totals) {
      total.reduction.Begin(MemoryOf(total), count);
    }
  }

  // Totals that are stored go to element `at` of their node.
  void FinishTotals(const Pass& pass, int64_t at, int64_t count) const {
    for (const Pass::Total& total : pass.totals) {
      const TileReduction::Memory memory = MemoryOf(total);
      total.reduction.Finish(memory, count);
      if (total.node < 0) continue;
      const int64_t size = SizeOf(total.reduction.dtype());
      std::memcpy(buffers_[total.node] + at * size, memory.totals,
                  count * size);
    }
  }

  // The loops of a short pass prefetch as they go. In a longer one, memory
  // would then idle during the ops that only compute, so each op is preceded by
  // prefetches for its share of the next tile.
  void RunTile(const Pass& pass) {
    Locate();
    if (pass.is_short) {
      for (const TileOp& op : pass.each) Run(pass, op, op.streams);
      return;
    }
    const int64_t count = extent_.Count();
    const int64_t share = CeilDiv(count, std::ssize(pass.each));
    for (int64_t ahead = count; const TileOp& op : pass.each) {
      for (const int location : pass.streams) {
        const int64_t size = tiles_[location].column_stride;
        for (int64_t at = 0; at < share * size; at += cpu::kCacheLine) {
          cpu::Prefetch(tiles_[location].data, ahead * size + at);
        }
      }
      ahead += share;
      Run(pass, op);
    }
  }

  bool Streams(const TileOp& op, Extent extent) const {
    const int location = op.locations[0];
    return streams_ &&
           program_.locations[location].kind == Location::Kind::kMemory &&
           tiles_[location].SuitsStreaming(extent);
  }

  // A chain or a map prefetches ahead if it is given `streams`.
  void Run(const Pass& pass, const TileOp& op,
           absl::Span<const int> streams = {}) {
    if (!op.planes.axes.empty()) return RunByPlanes(op);
    Extent extent = {op.has_rows ? extent_.rows : 1,
                     op.has_columns ? extent_.columns : 1};
    const cpu::Tile& first = tiles_[op.locations[0]];
    const cpu::Tile& last = tiles_[op.locations.back()];
    if (op.kind == TileOp::Kind::kReduce) {
      const Pass::Total& total = pass.totals[op.total];
      return total.reduction.Add(MemoryOf(total), first, extent);
    }
    // An op with one value for each row runs on the transposed tile, so that
    // those values fill its vectors.
    const bool turns = !op.has_columns;
    if (turns || (op.is_flat && extent.columns == program_.tile.columns)) {
      extent = {1, extent.Count()};
    }
    if (op.kind == TileOp::Kind::kChain) {
      return RunChain({tiles_.data(), op.locations[0], op.start, op.steps,
                       extent, streams, Streams(op, extent)});
    }
    if (op.kind == TileOp::Kind::kMap) {
      return Step(op, extent, turns, !streams.empty());
    }
    if (turns) return cpu::CopyTile(Turned(last), Turned(first), extent);
    cpu::CopyTile(last, first, extent, Streams(op, extent));
  }

  void RunByPlanes(const TileOp& op) {
    const Planes::Tiles operands = {tiles_[op.locations[0]],
                                    tiles_[op.locations[1]],
                                    tiles_[op.locations.back()]};
    op.planes.ForEach(
        box_, operands, [&](const Planes::Tiles& tiles, Extent extent) {
          const auto& [result, source, third] = tiles;
          if (op.kind == TileOp::Kind::kGather) {
            Gather({result, source, third, extent, BoundsOf(*op.load)});
          } else if (op.kind == TileOp::Kind::kPredicatedLoad) {
            PredicatedLoad(op, source, third, result, extent);
          } else {
            cpu::CopyTile(source, result, extent);
          }
        });
  }

  // Copies the part of a plane that is inside the load's windows from `memory`,
  // and the rest from `outside`.
  void PredicatedLoad(const TileOp& op, const cpu::Tile& memory,
                      const cpu::Tile& outside, const cpu::Tile& result,
                      Extent extent) const {
    Extent skipped = {0, 0};
    Extent inside = extent;
    bool is_met = true;
    for (int axis = 0; axis < kernel_.rank(); ++axis) {
      if ((op.predicated_axes >> axis & 1) == 0) continue;
      const auto [begin, end] = WindowOf(*op.load, axis);
      const int64_t position = box_.starts[axis];
      const auto clip = [&](int64_t times, int64_t& first, int64_t& count) {
        first = std::max<int64_t>(begin - position, 0) * times;
        count = std::min(count, (end - position) * times) - first;
        is_met &= count > 0;
      };
      if (axis == op.planes.axes[0].number) {
        clip(op.planes.axes[0].times, skipped.columns, inside.columns);
      } else if (axis == op.planes.axes[1].number) {
        clip(op.planes.axes[1].times, skipped.rows, inside.rows);
      } else {
        is_met &= begin <= position && position < end;
      }
    }
    if (op.copies_outside && (!is_met || inside.Count() < extent.Count())) {
      cpu::CopyTile(outside, result, extent);
    }
    if (!is_met) return;
    cpu::CopyTile(memory.At(skipped.rows, skipped.columns),
                  result.At(skipped.rows, skipped.columns), inside);
  }

  void Gather(const index::LookupTile& tile) {
    if (index::GatherTile(tile) || !status_.ok()) return;
    const cpu::Tile& own = tile.index;
    const int64_t size = SizeOf(own.dtype);
    status_ = index::CheckRange(
        Stream(),
        View(own.data, own.dtype, {tile.extent.rows, tile.extent.columns},
             {own.row_stride / size, own.column_stride / size}),
        tile.bounds);
  }

  cpu::Tile Turned(cpu::Tile tile) const {
    tile = tile.Transposed();
    if (program_.tile.rows == 1) tile.column_stride = SizeOf(tile.dtype);
    return tile;
  }

  void Step(const TileOp& op, Extent extent, bool turns, bool prefetches) {
    using Form = cpu::MapRows::Form;
    cpu::MapTile tile;
    tile.iteration = op.iteration.get();
    tile.extent = extent;
    tile.prefetch_bytes = prefetches ? cpu::kMapPrefetchBytes : 0;
    tile.streaming = !turns && Streams(op, extent);
    tile.in_place = false;
    for (int s = 0; s < std::ssize(op.locations); ++s) {
      const cpu::Tile& location = tiles_[op.locations[s]];
      const bool is_dense =
          s < tile.iteration->outputs ||
          (turns ? location.row_stride : location.column_stride) != 0;
      const bool is_wide =
          SizeOf(location.dtype) != SizeOf(tile.iteration->dtype);
      const Form repeated = is_wide ? Form::kRepeatedWide : Form::kRepeated;
      tile.slots[s] = {location.data, location.row_stride,
                       is_dense ? Form::kDense : repeated, 0};
      tile.in_place |=
          s >= tile.iteration->outputs && location.data == tile.slots[0].data;
    }
    if (!cpu::RunLoop(*op.loops, tile) && status_.ok()) {
      status_ = ZeroDivisionError();
    }
  }

  const Work& work_;
  const Kernel& kernel_;
  const TileProgram& program_;
  const Side& rows_;
  const Side& columns_;
  const Buffers buffers_;
  const bool streams_;
  const std::unique_ptr<Line[]> memory_;
  std::byte* const scratch_;
  absl::FixedArray<cpu::Tile, 32> tiles_;  // For each location.
  absl::InlinedVector<int, 16> moving_;

  TileBox box_;  // Of the present tile.
  int64_t column_ = 0;
  Extent extent_ = {1, 1};
  absl::Status status_;
};

}  // namespace

CompiledKernel CompileForCpu(const Kernel& kernel) {
  return [work = std::make_shared<const Work>(kernel)](const Stream& stream,
                                                       Buffers buffers) {
    // Each instruction counts as a byte, so that threads also share a long
    // kernel over little memory.
    const double cost =
        work->bytes + work->elements * std::ssize(work->kernel.instructions);
    const bool streams = work->WantsStreamingStores(buffers);
    std::mutex mutex;
    absl::Status status;
    cpu::ParallelForBytes(stream.executor(), work->across * work->down, cost,
                          [&](int64_t begin, int64_t end) {
                            const absl::Status own =
                                Task(*work, buffers, streams).Run(begin, end);
                            if (own.ok()) return;
                            const std::lock_guard lock(mutex);
                            status.Update(own);
                          });
    return status;
  };
}

}  // namespace gemops::fuse
