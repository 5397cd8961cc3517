#include "gemops/shape/patterns.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "gemops/device/lanes.h"
#include "gemops/ops/cpu/tile.h"
#include "gemops/ops/cpu/tiler.h"
#include "gemops/ops/launch.h"
#include "gemops/shape/cpu/ramp.h"

namespace gemops::shape {

namespace {

absl::Status Ramp(const Compiled&, const Stream& stream,
                  const Iteration& ramp) {
  const int64_t count = ramp.loop.Count();
  cpu::ParallelForBytes(
      stream.executor(), count, static_cast<double>(count) * sizeof(double),
      [&](int64_t begin, int64_t end) { FillRamp(ramp, begin, end); });
  return absl::OkStatus();
}

// Below this, the C library's calls cost more than they save.
constexpr int64_t kShortBandRow = 16;
// The time that starting a row takes; see ParallelForBytes().
constexpr int64_t kRowBytes = 256;

template <class Bits>
void CopyBandRow(std::byte* to, const std::byte* from, int64_t level,
                 const NestAxis& axis, int64_t count) {
  constexpr int64_t kSize = sizeof(Bits);
  const int64_t rise = axis.stride[kLevelSlot];
  if (count < kShortBandRow || axis.stride[kResultSlot] != kSize ||
      axis.stride[kSourceSlot] != kSize) {
    for (int64_t i = 0; i < count; ++i) {
      Bits bits = 0;
      if (level + i * rise >= 0) {
        std::memcpy(&bits, from + i * axis.stride[kSourceSlot], kSize);
      }
      std::memcpy(to + i * axis.stride[kResultSlot], &bits, kSize);
    }
    return;
  }
  const int64_t begin = rise > 0 ? std::clamp<int64_t>(-level, 0, count) : 0;
  int64_t end = rise < 0 ? std::clamp<int64_t>(level + 1, 0, count) : count;
  if (rise == 0 && level < 0) end = 0;
  std::memset(to, 0, begin * kSize);
  if (to != from) {
    std::memcpy(to + begin * kSize, from + begin * kSize,
                (end - begin) * kSize);
  }
  std::memset(to + end * kSize, 0, (count - end) * kSize);
}

absl::Status Band(const Compiled&, const Stream& stream,
                  const Iteration& band) {
  const auto copy_row = VisitDType(
      band.dtype, []<class T>(T) { return CopyBandRow<lanes::BitsOf<T>>; });
  const NestAxis& columns = band.loop.AxisOrUnit(0);
  const NestAxis& rows = band.loop.AxisOrUnit(1);
  const int64_t capacity = cpu::kLinearStageBytes / SizeOf(band.dtype);
  const int64_t width = std::min(columns.size, capacity);
  const cpu::TiledNest tiles(band.loop, kLevelSlot + 1, 1, 0,
                             {capacity / width, width});
  const auto copy_tile = [&](const Offsets& offsets, cpu::Extent extent) {
    for (int64_t row = 0; row < extent.rows; ++row) {
      const auto at = [&](int s) { return offsets[s] + row * rows.stride[s]; };
      copy_row(band.slots[kResultSlot].data + at(kResultSlot),
               band.slots[kSourceSlot].data + at(kSourceSlot),
               std::bit_cast<int64_t>(band.parameters[0]) + at(kLevelSlot),
               columns, extent.columns);
    }
  };
  const int64_t each = cpu::BytesPerElement(band) + kRowBytes / columns.size;
  const double bytes =
      static_cast<double>(band.loop.Count()) * static_cast<double>(each);
  cpu::ParallelForBytes(
      stream.executor(), tiles.count(), bytes,
      [&](int64_t begin, int64_t end) { tiles.Visit(begin, end, copy_tile); });
  return absl::OkStatus();
}

}  // namespace

const Compiled* PatternOnCpu(int row) {
  static constexpr Engine kEngines[] = {{Ramp}, {Band}};
  static constexpr Compiled kCompiled[] = {{&kEngines[0]}, {&kEngines[1]}};
  return &kCompiled[row];
}

}  // namespace gemops::shape
