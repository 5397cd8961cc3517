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
#include "gemops/fuse/cpu/reduce.h"
#include "gemops/fuse/cpu/tile_program.h"
#include "gemops/index/locate.h"
#include "gemops/ops/cpu/tiler.h"

namespace gemops::fuse {
namespace {

using cpu::CeilDiv;
using cpu::Extent;

// The rows or the columns of the tiles: some of a kernel's axes, of which the
// first is cut into steps.
class Side {
 public:
  Side(const Kernel& kernel, Dims axes, int64_t step)
      : axes_(std::move(axes)), step_(step) {
    for (const int64_t axis : axes_) {
      sizes_.push_back(kernel.sizes[axis]);
      count_ *= sizes_.back();
    }
    run_ = sizes_.empty() ? 1 : sizes_.front();
    tiles_in_run_ = CeilDiv(run_, step);
  }

  int64_t count() const { return count_; }
  int64_t tiles() const { return count_ / run_ * tiles_in_run_; }
  int64_t StartOf(int64_t tile) const {
    return tile / tiles_in_run_ * run_ + tile % tiles_in_run_ * step_;
  }

  // Sets the positions at `start`, and returns the length of the tile there.
  int64_t MoveTo(int64_t start, int64_t end, int64_t* positions) const {
    if (axes_.empty()) return 1;
    int64_t rest = start;
    for (size_t i = 0; i + 1 < axes_.size(); ++i) {
      positions[axes_[i]] = rest % sizes_[i];
      rest /= sizes_[i];
    }
    positions[axes_.back()] = rest;
    return std::min({step_, run_ - positions[axes_.front()], end - start});
  }

 private:
  Dims axes_;
  Dims sizes_;
  int64_t step_;
  int64_t count_ = 1;
  int64_t run_;
  int64_t tiles_in_run_;
};

Dims AxesOf(const Kernel& kernel, int first, int begin, int end) {
  Dims axes;
  if (first < kernel.rank()) axes.push_back(first);
  for (int axis = begin; axis < end; ++axis) {
    if (axis != first) axes.push_back(axis);
  }
  return axes;
}

struct Tiling {
  explicit Tiling(const Kernel& own)
      : kernel(own),
        program(own),
        inner(own, AxesOf(own, 0, 0, own.inner_rank), program.tile.columns),
        outer(own, AxesOf(own, program.row_axis, own.inner_rank, own.rank()),
              program.tile.rows),
        bytes(static_cast<double>(inner.count() * outer.count()) *
              static_cast<double>(program.bytes_per_element)),
        across(own.traversal == Traversal::kRows ? own.PieceCount()
                                                 : inner.tiles()),
        down(own.traversal == Traversal::kColumns ? own.PieceCount()
                                                  : outer.tiles()) {}

  const Kernel& kernel;
  const TileProgram program;
  const Side inner;
  const Side outer;
  const double bytes;
  // Threads share a grid of work items, which is this wide and this high.
  const int64_t across;
  const int64_t down;
};

// One thread's share of the work items.
class Task {
 public:
  Task(const Tiling& tiling, Buffers buffers, bool streams)
      : tiling_(tiling),
        kernel_(tiling.kernel),
        program_(tiling.program),
        buffers_(buffers),
        streams_(streams),
        memory_(std::make_unique_for_overwrite<Line[]>(
            program_.scratch_bytes / sizeof(Line) + 1)),
        scratch_(memory_[0].bytes),
        tiles_(program_.locations.size()) {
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
      const int64_t across = item % tiling_.across;
      const int64_t down = item / tiling_.across;
      if (kernel_.traversal == Traversal::kRows) {
        RunRows(tiling_.outer.StartOf(down), across);
      } else if (kernel_.traversal == Traversal::kColumns) {
        RunColumns(tiling_.inner.StartOf(across), down);
      } else {
        MoveDown(tiling_.outer.StartOf(down), tiling_.outer.count());
        MoveAcross(tiling_.inner.StartOf(across), tiling_.inner.count());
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

  template <class T>
  T* At(int location) const {
    return reinterpret_cast<T*>(tiles_[location].data);
  }

  void MoveDown(int64_t start, int64_t end) {
    extent_.rows = tiling_.outer.MoveTo(start, end, positions_);
  }
  void MoveAcross(int64_t start, int64_t end) {
    extent_.columns = tiling_.inner.MoveTo(start, end, positions_);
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
        offset += positions_[axis] * location.access->strides[axis];
      }
      tiles_[s].data = buffers_[location.access->node] + offset;
    }
  }

  void RunRows(int64_t row, int64_t piece) {
    const int64_t rows = tiling_.outer.count();
    const int64_t begin = piece * kernel_.piece;
    const int64_t end = std::min(begin + kernel_.piece, tiling_.inner.count());
    MoveDown(row, rows);
    for (const Pass& pass : program_.passes) {
      MoveAcross(begin, end);
      if (!pass.before.empty()) Locate();
      for (const TileOp& op : pass.before) Run(op);
      for (const Pass::Total& total : pass.totals) {
        std::fill_n(At<double>(total.running), extent_.rows,
                    IdentityOf(total.reduce_op));
      }
      for (int64_t at = begin; at < end && !pass.each.empty();
           at += extent_.columns) {
        MoveAcross(at, end);
        RunTile(pass);
      }
      for (const Pass::Total& total : pass.totals) {
        std::copy_n(At<double>(total.running), extent_.rows,
                    At<float>(total.finished));
        StoreTotals(total, piece * rows + row, extent_.rows);
      }
    }
  }

  void RunColumns(int64_t column, int64_t piece) {
    const Pass& pass = program_.passes[0];
    const int64_t columns = tiling_.inner.count();
    const int64_t begin = piece * kernel_.piece;
    const int64_t end = std::min(begin + kernel_.piece, tiling_.outer.count());
    MoveAcross(column, columns);
    for (const Pass::Total& total : pass.totals) {
      std::fill_n(At<float>(total.running),
                  CeilDiv(extent_.columns, kFloatsInLine) * kFloatsInLine,
                  IdentityOf(total.reduce_op));
    }
    for (int64_t at = begin; at < end; at += extent_.rows) {
      MoveDown(at, end);
      RunTile(pass);
    }
    for (const Pass::Total& total : pass.totals) {
      StoreTotals(total, piece * columns + column, extent_.columns);
    }
  }

  void StoreTotals(const Pass::Total& total, int64_t at, int64_t count) const {
    if (total.node < 0) return;
    std::memcpy(buffers_[total.node] + at * sizeof(float),
                tiles_[total.finished].data, count * sizeof(float));
  }

  // Each op prefetches its share of the next tile, so that memory stays busy
  // while it computes.
  void RunTile(const Pass& pass) {
    Locate();
    if (pass.each.size() == 1 && pass.each[0].kind == TileOp::Kind::kChain) {
      return Run(pass.each[0], pass.streams);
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
      Run(op);
    }
  }

  bool Streams(const TileOp& op, Extent extent) const {
    const int location = op.locations[0];
    return streams_ &&
           program_.locations[location].kind == Location::Kind::kMemory &&
           tiles_[location].SuitsStreaming(extent);
  }

  // A chain can prefetch `streams` as it goes.
  void Run(const TileOp& op, absl::Span<const int> streams = {}) {
    Extent extent = {op.has_rows ? extent_.rows : 1,
                     op.has_columns ? extent_.columns : 1};
    const cpu::Tile& first = tiles_[op.locations[0]];
    const cpu::Tile& last = tiles_[op.locations.back()];
    if (op.kind == TileOp::Kind::kReduce) {
      return kernel_.traversal == Traversal::kRows
                 ? ReduceTileRows(op.reduce_op, last, extent,
                                  At<double>(op.locations[0]))
                 : ReduceTileColumns(op.reduce_op, last, extent,
                                     At<float>(op.locations[0]));
    }
    if (op.kind == TileOp::Kind::kGather) {
      return Gather(
          {first, tiles_[op.locations[1]], last, extent, BoundsOf(*op.load)});
    }
    if (op.kind == TileOp::Kind::kPredicatedLoad) {
      return PredicatedLoad(*op.load, tiles_[op.locations[1]], last, first,
                            extent);
    }
    // An op with one value for each row runs on the transposed tile, so that
    // those values fill its vectors.
    const bool turns = !op.has_columns;
    if (turns || (op.is_flat && extent.columns == program_.tile.columns)) {
      extent = {1, extent.Count()};
    }
    if (op.kind == TileOp::Kind::kChain) {
      return RunChain({tiles_.data(), op.locations[0], op.locations[1],
                       op.steps, extent, streams, Streams(op, extent)});
    }
    if (op.kind == TileOp::Kind::kMap) {
      return Step(op, extent, turns);
    }
    if (turns) return cpu::CopyTile(Turned(last), Turned(first), extent);
    cpu::CopyTile(last, first, extent, Streams(op, extent));
  }

  // Copies the part of the tile that is inside the load's box from `memory`,
  // and the rest from `outside`.
  void PredicatedLoad(const Instruction& load, const cpu::Tile& memory,
                      const cpu::Tile& outside, cpu::Tile result,
                      Extent extent) const {
    Extent skipped = {0, 0};
    Extent inside = extent;
    bool is_met = true;
    for (int axis = 0; axis < kernel_.rank(); ++axis) {
      const auto [begin, end] = WindowOf(load, axis);
      const int64_t position = positions_[axis];
      const auto clip = [&](int64_t& first, int64_t& count) {
        first = std::max<int64_t>(begin - position, 0);
        count = std::min(count, end - position) - first;
        is_met &= count > 0;
      };
      if (axis == 0) {
        clip(skipped.columns, inside.columns);
      } else if (axis == program_.row_axis) {
        clip(skipped.rows, inside.rows);
      } else {
        is_met &= begin <= position && position < end;
      }
    }
    // A value for each row has one column, whose stride must still be dense.
    if (extent.columns == 1) result.column_stride = SizeOf(result.dtype);
    if (!is_met || inside.Count() < extent.Count()) {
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

  void Step(const TileOp& op, Extent extent, bool turns) {
    using Form = cpu::MapRows::Form;
    cpu::MapTile tile;
    tile.iteration = op.iteration.get();
    tile.extent = extent;
    tile.prefetch_bytes = 0;
    tile.streaming = !turns && Streams(op, extent);
    tile.in_place =
        program_.locations[op.locations[0]].kind == Location::Kind::kMemory;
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
    }
    if (!cpu::RunLoop(*op.loops, tile) && status_.ok()) {
      status_ = ZeroDivisionError();
    }
  }

  static constexpr int64_t kFloatsInLine = cpu::kCacheLine / sizeof(float);

  const Tiling& tiling_;
  const Kernel& kernel_;
  const TileProgram& program_;
  const Buffers buffers_;
  const bool streams_;
  const std::unique_ptr<Line[]> memory_;
  std::byte* const scratch_;
  absl::FixedArray<cpu::Tile, 32> tiles_;  // For each location.
  absl::InlinedVector<int, 16> moving_;

  int64_t positions_[kMaxRank] = {};
  int64_t column_ = 0;
  Extent extent_ = {1, 1};
  absl::Status status_;
};

}  // namespace

CompiledKernel CompileForCpu(const Kernel& kernel) {
  return [tiling = std::make_shared<const Tiling>(kernel)](const Stream& stream,
                                                           Buffers buffers) {
    // Each instruction counts as a byte, so that threads also share a long
    // kernel over little memory.
    const auto elements =
        static_cast<double>(tiling->inner.count() * tiling->outer.count());
    const double work =
        tiling->bytes + elements * std::ssize(tiling->kernel.instructions);
    std::mutex mutex;
    absl::Status status;
    cpu::ParallelForBytes(stream.executor(), tiling->across * tiling->down,
                          work, [&](int64_t begin, int64_t end) {
                            const absl::Status own =
                                Task(*tiling, buffers,
                                     tiling->bytes >= cpu::StreamingBytes())
                                    .Run(begin, end);
                            if (own.ok()) return;
                            const std::lock_guard lock(mutex);
                            status.Update(own);
                          });
    return status;
  };
}

}  // namespace gemops::fuse
