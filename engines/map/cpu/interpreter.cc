#include "gemops/engines/map/cpu/interpreter.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engines/map/cpu/interpreter.cc"
#include "hwy/foreach_target.h"

#include "gemops/device/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gemops::lanes::HWY_NAMESPACE {
namespace {

// The bytes passed to one call of the step: enough to amortize the call, and
// few enough that the batch's prefetches do not stall on one another.
constexpr int64_t kBatchBytes = 512;
constexpr int64_t kCachedBatchBytes = 1024;

// Runs an op's step over one row, a batch at a time. Operands that the step
// cannot use in place (converted, repeated, or a partial vector) go through
// buffers.
template <class T>
class RowInterpreter {
 public:
  static bool Run(const cpu::MapTile& tile, int64_t row, int64_t i,
                  int64_t end) {
    const int outputs = tile.iteration->outputs;
    const int slots = tile.iteration->slot_count();
    HWY_ALIGN Lane buffers[kMaxSlots][kBatch];
    std::byte* lanes[kMaxSlots];
    for (int s = outputs; s < slots; ++s) {
      if (tile.slots[s].form == Form::kDense) continue;
      Repeat(tile.slots[s], row, std::min(kBatch, end - i), buffers[s]);
      lanes[s] = reinterpret_cast<std::byte*>(buffers[s]);
    }

    // Operands in the caches need no prefetch, and so no short batches.
    const bool is_cached = tile.prefetch_bytes <= cpu::kPrefetchBytes;
    bool ok = true;
    for (int64_t count = 0; i < end; i += count) {
      // A last, partial vector is a batch of its own.
      count = std::min(is_cached ? kBatch : kBatchFromMemory, end - i);
      if (count > kLanes) count -= count % kLanes;
      const bool in_place = std::is_same_v<T, Lane> && count >= kLanes;
      const auto data = [&](int s) {
        return tile.slots[s].data + row * tile.slots[s].row_stride +
               i * sizeof(T);
      };
      for (int s = 0; s < slots; ++s) {
        if (tile.slots[s].form != Form::kDense) continue;
        for (size_t at = 0; !is_cached && at < count * sizeof(T);
             at += cpu::kCacheLine) {
          cpu::Prefetch(data(s) + at, tile.prefetch_bytes);
        }
        lanes[s] =
            in_place ? data(s) : reinterpret_cast<std::byte*>(buffers[s]);
        if (!in_place && s >= outputs) Load(data(s), count, buffers[s]);
      }
      ok &=
          tile.step(lanes, tile.iteration->parameters, std::max(count, kLanes));
      for (int s = 0; s < outputs && !in_place; ++s) {
        Store(buffers[s], count, data(s));
      }
    }
    return ok;
  }

 private:
  using Form = cpu::MapRows::Form;
  using Lane = LaneFor<T>;
  using D = hn::ScalableTag<Lane>;
  static constexpr int64_t kLanes = hn::MaxLanes(D());
  static constexpr int64_t kBatch = kCachedBatchBytes / sizeof(Lane);
  static constexpr int64_t kBatchFromMemory = kBatchBytes / sizeof(Lane);

  static HWY_INLINE void Repeat(const cpu::MapRows& rows, int64_t row,
                                int64_t count, Lane* to) {
    const std::byte* from = rows.data + row * rows.row_stride;
    const auto v = rows.form == Form::kRepeatedWide
                       ? LoadRepeated<Lane>(D(), from)
                       : LoadRepeated<T>(D(), from);
    for (int64_t i = 0; i < count; i += kLanes) hn::Store(v, D(), to + i);
  }

  static HWY_INLINE void Load(const std::byte* from, int64_t count, Lane* to) {
    if (count < kLanes) {
      // The spare lanes hold 1, which keeps every op on its fast path.
      return hn::Store(
          hn::IfThenElse(hn::FirstN(D(), count),
                         LoadSomeLanes<T>(D(), from, count), hn::Set(D(), 1)),
          D(), to);
    }
    for (int64_t i = 0; i < count; i += kLanes) {
      hn::Store(LoadLanes<T>(D(), from + i * sizeof(T)), D(), to + i);
    }
  }

  static HWY_INLINE void Store(const Lane* from, int64_t count, std::byte* to) {
    if (count < kLanes) {
      return StoreSomeLanes<T>(hn::Load(D(), from), to, count);
    }
    for (int64_t i = 0; i < count; i += kLanes) {
      StoreLanes<T>(hn::Load(D(), from + i), to + i * sizeof(T));
    }
  }
};

bool InterpretRows(const cpu::MapTile& tile, int64_t row, int64_t rows,
                   int64_t begin, int64_t end) {
  const auto run = VisitDType(
      tile.iteration->dtype, []<class T>(T) { return RowInterpreter<T>::Run; });
  bool ok = true;
  for (; rows > 0; ++row, --rows) ok &= run(tile, row, begin, end);
  return ok;
}

}  // namespace
}  // namespace gemops::lanes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gemops {
namespace lanes {
HWY_EXPORT(InterpretRows);
}  // namespace lanes

bool cpu::InterpretTile(const MapTile& tile) {
  using namespace lanes;  // NOLINT: the dispatch table is there.
  return HWY_DYNAMIC_DISPATCH(InterpretRows)(tile, 0, tile.extent.rows, 0,
                                             tile.extent.columns);
}

bool cpu::InterpretRow(const MapTile& tile, int64_t row, int64_t begin,
                       int64_t end) {
  using namespace lanes;  // NOLINT: the dispatch table is there.
  return HWY_DYNAMIC_DISPATCH(InterpretRows)(tile, row, 1, begin, end);
}

}  // namespace gemops
#endif
