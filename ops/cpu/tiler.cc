#include "gemops/ops/cpu/tiler.h"

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <cstdint>
#include <fstream>
#include <new>

#include "gemops/ops/cpu/tuning.h"
#include "gemops/ops/iterate.h"

namespace gemops::cpu {
namespace {

// Work for several threads is cut into this many tiles or more, so that each
// has some, but into none of fewer than kLeastTile elements.
constexpr int64_t kLeastTiles = 64;
constexpr int64_t kLeastTile = 1024;

// Whether denormals are flushed is a setting of each thread. Workers take on
// the caller's, or a result would depend on who computed it.
class FloatModeScope {
 public:
  explicit FloatModeScope(const femode_t& mode) {
    fegetmode(&own_);
    fesetmode(&mode);
  }
  ~FloatModeScope() { fesetmode(&own_); }

 private:
  femode_t own_;
};

// Rows normally follow the result. But a few short rows that lie far apart in
// the first input, as attention's heads do, are too many streams to prefetch,
// so tiles follow the axis along which that input's rows are adjacent.
int RowAxisOf(const Iteration& iteration) {
  const Nest& loop = iteration.loop;
  if (loop.rank < 3 || loop.axes[1].size >= 8 * kPrefetchRows) return 1;
  const int64_t row_bytes =
      loop.axes[0].size * loop.axes[0].stride[iteration.outputs];
  if (row_bytes < kCacheLine || row_bytes > kShortRowBytes) return 1;
  for (int axis = 2; axis < loop.rank; ++axis) {
    if (loop.axes[axis].stride[iteration.outputs] == row_bytes &&
        loop.axes[axis].size > loop.axes[1].size) {
      return axis;
    }
  }
  return 1;
}

// Of one core; 0 if Linux does not say. On AMD's CPUs, sysconf would add up
// the caches of all chiplets.
int64_t LastCacheBytes() {
  int64_t kibibytes = 0;
  std::ifstream("/sys/devices/system/cpu/cpu0/cache/index3/size") >> kibibytes;
  return kibibytes << 10;
}

}  // namespace

void ParallelForBytes(Executor& executor, int64_t items, double bytes,
                      Executor::RangeFunction run) {
  if (items <= 1) return run(0, items);
  auto tasks = static_cast<int64_t>(
      std::min({static_cast<double>(items), bytes / kTaskBytes, 0x1p30}));
  if (tasks <= 1) return run(0, items);
  // One task for each, or some would have a whole task more than others.
  if (const int threads = executor.StaticThreadCount(); threads > 0) {
    tasks = std::min(
        {items, int64_t{threads}, tasks * (kTaskBytes / kLeastShareBytes)});
  }
  const auto first_item = [&](int64_t task) {
    return items / tasks * task + items % tasks * task / tasks;
  };
  femode_t callers_mode;
  fegetmode(&callers_mode);
  std::atomic<bool> out_of_memory = false;
  executor.ParallelFor(tasks, [&](int64_t begin, int64_t end) {
    const FloatModeScope scope(callers_mode);
    try {
      run(first_item(begin), first_item(end));
    } catch (const std::bad_alloc&) {
      out_of_memory =
          true;  // It would end the process in an executor's thread.
    }
  });
  if (out_of_memory) throw std::bad_alloc();
}

int64_t StreamingBytes() {
  // Threads that find it unset each work it out. A static with an initializer
  // would hold a lock meanwhile, which a forked child could never take.
  static constinit std::atomic<int64_t> known = 0;
  int64_t bytes = known.load(std::memory_order_relaxed);
  if (bytes == 0) [[unlikely]] {
    bytes =
        std::max(kLeastStreamingBytes,
                 static_cast<int64_t>(static_cast<double>(LastCacheBytes()) *
                                      kStreamingPartOfCache));
    known.store(bytes, std::memory_order_relaxed);
  }
  return bytes;
}

int64_t BytesPerElement(const Iteration& iteration) {
  int64_t bytes = 0;
  for (int s = 0; s < iteration.slot_count(); ++s) {
    const Slot& slot = iteration.slots[s];
    if (slot.data != nullptr) bytes += SizeOf(slot.dtype);
  }
  return bytes;
}

int LongestAxis(const Nest& loop, int first) {
  int longest = first;
  for (int i = first + 1; i < loop.rank; ++i) {
    if (loop.axes[i].size > loop.axes[longest].size) longest = i;
  }
  return longest;
}

TiledNest::TiledNest(const Nest& loop, int slots, int row_axis, int column_axis,
                     Extent tile)
    : loop_(loop),
      slots_(slots),
      row_axis_(row_axis),
      column_axis_(column_axis),
      tile_(tile) {
  for (int i = 0; i < loop.rank; ++i) {
    if (loop.axes[i].size > StepOf(i)) {
      count_ *= CeilDiv(loop.axes[i].size, StepOf(i));
    }
  }
}

void TiledNest::Visit(int64_t begin, int64_t end, Visitor visit,
                      const Offsets& origin) const {
  Offsets offsets = origin;
  if (count_ == 1 && begin < end) {
    return visit(offsets, {loop_.AxisOrUnit(row_axis_).size,
                           loop_.AxisOrUnit(column_axis_).size});
  }
  int64_t position[kMaxRank];
  const auto move = [&](int axis, int64_t to) {
    for (int s = 0; s < slots_; ++s) {
      offsets[s] += (to - position[axis]) * loop_.axes[axis].stride[s];
    }
    position[axis] = to;
  };
  const auto left = [&](int axis) {
    return axis < loop_.rank ? loop_.axes[axis].size - position[axis] : 1;
  };

  int64_t rest = begin;
  for (int axis = 0; axis < loop_.rank; ++axis) {
    position[axis] = 0;
    if (rest == 0) continue;
    const int64_t steps = CeilDiv(loop_.axes[axis].size, StepOf(axis));
    move(axis, rest % steps * StepOf(axis));
    rest /= steps;
  }
  for (int64_t tile = begin; tile < end; ++tile) {
    visit(offsets, {std::min(tile_.rows, left(row_axis_)),
                    std::min(tile_.columns, left(column_axis_))});
    for (int axis = 0; axis < loop_.rank; ++axis) {
      const bool carries = left(axis) <= StepOf(axis);
      move(axis, carries ? 0 : position[axis] + StepOf(axis));
      if (!carries) break;
    }
  }
}

Plane::Plane(const Iteration& iteration)
    : iteration_(iteration),
      row_axis_(TransposedAxis(iteration)),
      transposed_(row_axis_ != 0),
      columns_(&iteration.loop.AxisOrUnit(0)),
      bytes_(static_cast<double>(iteration.loop.Count()) *
             static_cast<double>(BytesPerElement(iteration))) {
  if (!transposed_) row_axis_ = RowAxisOf(iteration);
  if (columns_->size * iteration.loop.AxisOrUnit(row_axis_).size <
      kSmallPlane) {
    row_axis_ = LongestAxis(iteration.loop, 1);
  }
  rows_ = &iteration.loop.AxisOrUnit(row_axis_);
}

bool Plane::Streams() const {
  // In place, the lines are read anyway.
  return bytes_ >= StreamingBytes() && !IsInPlace(iteration_);
}

void Plane::ForEachTile(Executor& executor, int64_t capacity,
                        TiledNest::Visitor visit) const {
  const int64_t count = iteration_.loop.Count();
  const double cost = bytes_ + extra_bytes_;
  if (cost >= 2 * kTaskBytes && !transposed_) {
    capacity = std::min(capacity, std::max(count / kLeastTiles, kLeastTile));
  }
  if (iteration_.loop.rank <= 2 && count <= capacity) {
    visit({}, extent());
    return;
  }
  const int64_t widest =
      transposed_ ? std::max(kTransposedSide,
                             capacity / std::min(rows_->size, kTransposedSide))
                  : capacity;
  // Rows are cut at whole cache lines, or every later tile would be misaligned.
  const int64_t columns = columns_->size <= widest
                              ? columns_->size
                              : widest / kCacheLine * kCacheLine;
  const Extent tile = {capacity / columns, columns};
  if (VisitInEqualParts(executor, tile, visit)) return;
  const TiledNest tiles(iteration_.loop, iteration_.slot_count(), row_axis_, 0,
                        tile);
  ParallelForBytes(executor, tiles.count(), cost,
                   [&](int64_t begin, int64_t end) {
                     tiles.Visit(begin, end, visit);
                     if (Streams()) FinishStreaming();
                   });
}

bool Plane::VisitInEqualParts(Executor& executor, Extent tile,
                              TiledNest::Visitor visit) const {
  if (transposed_ || bytes_ + extra_bytes_ <= kTaskBytes) return false;
  const int64_t threads = executor.StaticThreadCount();
  const Nest& loop = iteration_.loop;
  const NestAxis& outermost = loop.axes[loop.rank - 1];
  const int64_t unit = loop.rank == 1 ? kCacheLine : 1;
  const int64_t units = CeilDiv(outermost.size, unit);
  if (threads <= 1 ||
      (units % threads != 0 && units < kLeastUnitsInPart * threads)) {
    return false;
  }
  // Every op counts as unary, or its neighbours would use other threads.
  const double bytes =
      static_cast<double>(loop.Count()) * 2 * SizeOf(iteration_.dtype) +
      extra_bytes_;
  ParallelForBytes(executor, units, bytes, [&](int64_t begin, int64_t end) {
    Nest part = loop;
    part.axes[loop.rank - 1].size =
        std::min(end * unit, outermost.size) - begin * unit;
    Offsets origin = {};
    for (int s = 0; s < iteration_.slot_count(); ++s) {
      origin[s] = begin * unit * outermost.stride[s];
    }
    const TiledNest tiles(part, iteration_.slot_count(), row_axis_, 0, tile);
    tiles.Visit(0, tiles.count(), visit, origin);
    if (Streams()) FinishStreaming();
  });
  return true;
}

}  // namespace gemops::cpu
