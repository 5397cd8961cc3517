// Cuts a loop nest into tiles, and shares them among threads.

#ifndef GEMOPS_OPS_CPU_TILER_H_
#define GEMOPS_OPS_CPU_TILER_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "gemops/device/executor.h"
#include "gemops/device/plan.h"
#include "gemops/ops/cpu/tile.h"

namespace gemops::cpu {

constexpr int64_t CeilDiv(int64_t a, int64_t b) { return (a - 1) / b + 1; }

// Calls `run` on ranges of [0, items), in parallel if `bytes`, the memory
// traffic of them all, is worth it.
void ParallelForBytes(Executor& executor, int64_t items, double bytes,
                      Executor::RangeFunction run);

// The bytes that an elementwise plan moves for each element.
int64_t BytesPerElement(const Plan& plan);

// Whether an elementwise plan's output is one of its inputs.
inline bool IsInPlace(const Plan& plan) {
  const std::byte* out = plan.slots[kOutSlot].data;
  return out == plan.slots[kFirstSlot].data ||
         out == plan.slots[kSecondSlot].data;
}

// The longest axis of `loop` from `first` on; `first` if there is none.
int LongestAxis(const Loop& loop, int first);

// A loop in which two axes advance a tile at a time. Tiles keep the loop's
// order, and either axis may lie past its rank.
class TiledLoop {
 public:
  using Visitor = absl::FunctionRef<void(const SlotBytes& offsets, Extent)>;

  TiledLoop(const Loop& loop, int row_axis, int column_axis, Extent tile);

  int64_t count() const { return count_; }

  // Visits tiles [begin, end). Those at the far edges are smaller.
  void Visit(int64_t begin, int64_t end, Visitor visit) const;

 private:
  int64_t StepOf(int axis) const {
    if (axis == row_axis_) return tile_.rows;
    return axis == column_axis_ ? tile_.columns : 1;
  }

  const Loop& loop_;
  const int row_axis_;
  const int column_axis_;
  const Extent tile_;
  int64_t count_ = 1;
};

// The two axes over which an elementwise plan's tiles lie. Columns are always
// the innermost axis.
class Plane {
 public:
  explicit Plane(const Plan& plan);

  Extent extent() const { return {rows_.size, columns_.size}; }
  bool transposed() const { return transposed_; }

  // A slot's tile at `offsets`.
  Tile TileOf(int slot, const SlotBytes& offsets = {}) const {
    const Slot& operand = plan_.slots[slot];
    return {operand.data + offsets[slot], operand.dtype, rows_.stride[slot],
            columns_.stride[slot]};
  }

  // Whether the output should be stored past the caches.
  bool Streams() const;

  // Visits the whole plan in parallel, in tiles of at most `capacity` elements,
  // which is at least kCacheLine.
  void ForEachTile(Executor& executor, int64_t capacity,
                   TiledLoop::Visitor visit) const;

 private:
  const Plan& plan_;
  int row_axis_;
  bool transposed_;
  Axis rows_;
  Axis columns_;
  double bytes_;
};

}  // namespace gemops::cpu

#endif  // GEMOPS_OPS_CPU_TILER_H_
