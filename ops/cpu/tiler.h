// Cuts a loop nest into tiles, and shares them among threads.

#ifndef GEMOPS_OPS_CPU_TILER_H_
#define GEMOPS_OPS_CPU_TILER_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "gemops/device/executor.h"
#include "gemops/ops/cpu/tile.h"
#include "gemops/ops/iteration.h"

namespace gemops::cpu {

constexpr int64_t CeilDiv(int64_t a, int64_t b) { return (a - 1) / b + 1; }

// Calls `run` on ranges of [0, items), in parallel if `bytes` is worth it. That
// is the memory traffic of them all or, if arithmetic takes longer, the bytes
// that a core could move through its caches meanwhile: some 30 a nanosecond.
void ParallelForBytes(Executor& executor, int64_t items, double bytes,
                      Executor::RangeFunction run);

// The memory traffic from which an op should store past this host's caches.
int64_t StreamingBytes();

// The bytes that an elementwise iteration moves for each element.
int64_t BytesPerElement(const Iteration& iteration);

// Whether an output of an elementwise iteration is one of its inputs.
inline bool IsInPlace(const Iteration& iteration) {
  for (int out = 0; out < iteration.outputs; ++out) {
    for (int s = iteration.outputs; s < iteration.slot_count(); ++s) {
      if (iteration.slots[out].data == iteration.slots[s].data) return true;
    }
  }
  return false;
}

// The longest axis of `loop` from `first` on; `first` if there is none.
int LongestAxis(const Nest& loop, int first);

// A loop in which two axes advance a tile at a time. Tiles keep the loop's
// order, and either axis may lie past its rank.
class TiledNest {
 public:
  using Visitor = absl::FunctionRef<void(const Offsets& offsets, Extent)>;

  TiledNest(const Nest& loop, int slots, int row_axis, int column_axis,
            Extent tile);

  int64_t count() const { return count_; }

  // Visits tiles [begin, end). Those at the far edges are smaller.
  void Visit(int64_t begin, int64_t end, Visitor visit,
             const Offsets& origin = {}) const;

 private:
  int64_t StepOf(int axis) const {
    if (axis == row_axis_) return tile_.rows;
    return axis == column_axis_ ? tile_.columns : 1;
  }

  const Nest& loop_;
  const int slots_;
  const int row_axis_;
  const int column_axis_;
  const Extent tile_;
  int64_t count_ = 1;
};

// The two axes over which an elementwise iteration's tiles lie. Columns are
// always the innermost axis.
class Plane {
 public:
  explicit Plane(const Iteration& iteration);

  // Counts each element as `bytes` more, for the time that arithmetic or
  // staging takes; see ParallelForBytes().
  void AddCost(int64_t bytes) {
    extra_bytes_ += static_cast<double>(iteration_.loop.Count()) *
                    static_cast<double>(bytes);
  }

  Extent extent() const { return {rows_->size, columns_->size}; }
  bool transposed() const { return transposed_; }

  // A slot's tile at `offsets`.
  Tile TileOf(int slot, const Offsets& offsets = {}) const {
    const Slot& operand = iteration_.slots[slot];
    return {operand.data + offsets[slot], operand.dtype, rows_->stride[slot],
            columns_->stride[slot]};
  }

  // Whether it is likely to be in the caches.
  bool IsSmall() const { return bytes_ <= kTaskBytes; }

  // Whether the output should be stored past the caches.
  bool Streams() const;

  // Visits the whole iteration in parallel, in tiles of at most `capacity`
  // elements, which is at least kCacheLine.
  void ForEachTile(Executor& executor, int64_t capacity,
                   TiledNest::Visitor visit) const;

 private:
  // Gives each of the executor's static threads an equal part of the outermost
  // axis. Returns false, having visited nothing, if that cannot be done.
  bool VisitInEqualParts(Executor& executor, Extent tile,
                         TiledNest::Visitor visit) const;

  const Iteration& iteration_;
  int row_axis_;
  bool transposed_;
  const NestAxis* rows_;
  const NestAxis* columns_;
  double bytes_;
  double extra_bytes_ = 0;
};

}  // namespace gemops::cpu

#endif  // GEMOPS_OPS_CPU_TILER_H_
