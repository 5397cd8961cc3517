#include "gemops/shape/cuda/patterns.h"

#include <bit>
#include <cstdint>

#include "gemops/device/cuda/block.h"
#include "gemops/device/cuda/launcher.h"
#include "gemops/device/status_macros.h"
#include "gemops/ops/cuda/split.h"
#include "gemops/ops/launch.h"
#include "gemops/shape/patterns.h"

namespace gemops::shape {

namespace {

constexpr int64_t kPerBlock = int64_t{cuda::kThreads} * cuda::kPatternItems;

absl::Status Ramp(const Compiled&, const Stream& stream,
                  const Iteration& ramp) {
  const NestAxis& axis = ramp.loop.AxisOrUnit(0);
  const cuda::RampArguments args = {ramp.slots[kResultSlot],
                                    axis.stride[kResultSlot], axis.size,
                                    ramp.parameters[0], ramp.parameters[1]};
  return cuda::Launcher::Of(stream).LaunchKernel(
      cuda::RampKernel(ramp.dtype), cuda::CeilDiv(axis.size, kPerBlock), &args);
}

// Whether the band suits FlatBandArguments.
bool IsFlat(const Iteration& band) {
  const Nest& loop = band.loop;
  bool is_flat = loop.rank >= 2 && loop.Count() <= cuda::kMaxCount / 2 &&
                 loop.axes[0].stride[kLevelSlot] != 0 &&
                 loop.axes[1].stride[kLevelSlot] != 0;
  for (const int s : {kResultSlot, kSourceSlot}) {
    is_flat &= cuda::IsAligned(band, s, loop, loop.rank, cuda::kVectorBytes);
    int64_t stride = SizeOf(band.dtype);
    for (const NestAxis& axis : loop) {
      is_flat &= axis.stride[s] == stride;
      stride *= axis.size;
    }
  }
  return is_flat;
}

absl::Status LaunchFlatBand(const Stream& stream, const Iteration& band) {
  const NestAxis& columns = band.loop.axes[0];
  const cuda::FlatBandArguments args = {
      band.slots[kResultSlot].data,
      band.slots[kSourceSlot].data,
      static_cast<int>(std::bit_cast<int64_t>(band.parameters[0])),
      static_cast<int>(columns.stride[kLevelSlot]),
      static_cast<uint32_t>(band.loop.Count()),
      cuda::Divider(columns.size),
      cuda::Divider(band.loop.axes[1].size)};
  return cuda::Launcher::Of(stream).LaunchKernel(
      cuda::FlatBandKernel(band.dtype),
      cuda::CeilDiv(band.loop.Count() * SizeOf(band.dtype),
                    int64_t{cuda::kThreads} * cuda::kVectorBytes),
      &args);
}

absl::Status LaunchBand(const Stream& stream, const Iteration& band) {
  const NestAxis& inner = band.loop.AxisOrUnit(0);
  const int64_t element = SizeOf(band.dtype);
  const int64_t width = cuda::kVectorBytes / element;
  bool vectors = inner.size % width == 0;
  for (const int s : {kResultSlot, kSourceSlot}) {
    vectors = vectors && inner.stride[s] == element &&
              cuda::IsAligned(band, s, band.loop, 1, cuda::kVectorBytes);
  }
  const Nest packs = cuda::Coarsen(band.loop, vectors ? width : 1);
  cuda::BandArguments args;
  args.out = band.slots[kResultSlot].data;
  args.in = band.slots[kSourceSlot].data;
  args.level = reinterpret_cast<intptr_t>(band.slots[kLevelSlot].data);
  args.rise = static_cast<int>(inner.stride[kLevelSlot]);
  args.count = packs.Count();
  args.walker.Follow(packs, [](int s) { return s; });
  return cuda::Launcher::Of(stream).LaunchKernel(
      cuda::BandKernel(band.dtype, vectors),
      cuda::CeilDiv(args.count, kPerBlock), &args);
}

absl::Status Band(const Compiled&, const Stream& stream,
                  const Iteration& band) {
  if (IsFlat(band)) return LaunchFlatBand(stream, band);
  // As a slot's address, the level moves along when the work is cut.
  Iteration whole = band;
  whole.inputs = kLevelSlot;
  whole.slots[kLevelSlot].data = std::bit_cast<std::byte*>(band.parameters[0]);
  return cuda::LaunchInParts(whole, INT64_MAX, [&](const Iteration& part) {
    return LaunchBand(stream, part);
  });
}

}  // namespace

const Compiled* PatternOnAccelerator(int row) {
  static constexpr Engine kEngines[] = {{Ramp}, {Band}};
  static constexpr Compiled kCompiled[] = {{&kEngines[0]}, {&kEngines[1]}};
  return &kCompiled[row];
}

}  // namespace gemops::shape
