#include "gemops/engines/map/cpu/lookup.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <type_traits>

#include "gemops/device/status_macros.h"
#include "gemops/ops/cpu/tiler.h"
#include "gemops/ops/launch.h"
#include "gemops/ops/promote.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engines/map/cpu/lookup.cc"
#include "hwy/foreach_target.h"

#include "gemops/device/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gemops::lanes::HWY_NAMESPACE {
namespace {

// The elements looked up at a time. It is small, so that the loads, arithmetic
// and stores of neighbouring pieces overlap.
constexpr int64_t kPiece = 64;

// Looks up kPiece 16-bit keys with scalar loads. The gather instruction is no
// faster on any core, and far slower on some.
template <class Entry>
HWY_INLINE void Find(const std::byte* table, const std::byte* keys,
                     Entry* HWY_RESTRICT found) {
  const auto* entries = reinterpret_cast<const Entry*>(table);
#pragma GCC unroll 4
  for (int64_t i = 0; i < kPiece; i += 4) {
    // The loop is bound by loads and stores, so it moves four 16-bit values
    // with each.
    uint64_t four;
    std::memcpy(&four, keys + 2 * i, sizeof(four));
    const auto entry = [&](int k) { return entries[four >> 16 * k & 0xFFFF]; };
    if constexpr (sizeof(Entry) == 2) {
      uint64_t packed = 0;
      for (int k = 0; k < 4; ++k) packed |= uint64_t{entry(k)} << 16 * k;
      std::memcpy(found + i, &packed, sizeof(packed));
    } else {
      for (int k = 0; k < 4; ++k) found[i + k] = entry(k);
    }
  }
}

// Computes one whole piece. With kScales, the table holds float32 factors that
// multiply the first input. Otherwise it holds the results.
template <class T, bool kScales>
HWY_INLINE void LookUpPiece(const std::byte* table, const std::byte* first,
                            const std::byte* keys, std::byte* out,
                            bool streaming) {
  HWY_ALIGN uint16_t results[kPiece];
  if constexpr (kScales) {
    const hn::ScalableTag<float> d;
    HWY_ALIGN float factors[kPiece];
    Find(table, keys, factors);
    for (int64_t i = 0; i < kPiece; i += hn::MaxLanes(d)) {
      StoreLanes<T>(
          Mul(LoadLanes<T>(d, first + i * sizeof(T)), hn::Load(d, factors + i)),
          reinterpret_cast<std::byte*>(results + i));
    }
  } else {
    Find(table, keys, results);
  }
  const hn::ScalableTag<uint16_t> d;
  for (int64_t i = 0; i < kPiece; i += hn::MaxLanes(d)) {
    auto* to = reinterpret_cast<uint16_t*>(out) + i;
    const auto v = hn::Load(d, results + i);
    streaming ? hn::Stream(v, d, to) : hn::StoreU(v, d, to);
  }
}

template <class T, bool kScales>
HWY_NOINLINE void LookUpPart(const std::byte* table, const std::byte* first,
                             const std::byte* keys, std::byte* out,
                             int64_t bytes) {
  std::byte padded[3][kPiece * sizeof(T)] = {};
  std::memcpy(padded[0], first, bytes);
  std::memcpy(padded[1], keys, bytes);
  LookUpPiece<T, kScales>(table, padded[0], padded[1], padded[2], false);
  std::memcpy(out, padded[2], bytes);
}

template <class T, bool kScales>
void LookUpRows(const std::byte* table, const cpu::Tile (&tiles)[3],
                cpu::Extent extent, bool streaming) {
  constexpr int64_t kPieceBytes = kPiece * sizeof(T);
  const int64_t bytes = extent.columns * sizeof(T);
  int64_t ahead[3];
  for (int s = 0; s < 3; ++s) {
    ahead[s] =
        cpu::PrefetchDistance(bytes, extent.rows > 1 ? tiles[s].row_stride : 0,
                              cpu::kMapPrefetchBytes);
  }
  for (int64_t row = 0; row < extent.rows; ++row) {
    std::byte* const out = tiles[0].At(row, 0).data;
    const std::byte* const first = tiles[1].At(row, 0).data;
    const std::byte* const keys = tiles[2].At(row, 0).data;
    const auto part = [&](int64_t begin, int64_t end) {
      if (begin == end) return;
      LookUpPart<T, kScales>(table, first + begin, keys + begin, out + begin,
                             end - begin);
    };
    // The first, partial piece ends at a cache line of the result, so that the
    // other pieces write whole lines.
    int64_t at = std::min<int64_t>(
        -reinterpret_cast<uintptr_t>(out) % cpu::kCacheLine, bytes);
    part(0, at);
    for (; at + kPieceBytes <= bytes; at += kPieceBytes) {
      for (int64_t line = 0; line < kPieceBytes; line += cpu::kCacheLine) {
        if (!streaming) cpu::Prefetch(out + at + line, ahead[0]);
        if (kScales) cpu::Prefetch(first + at + line, ahead[1]);
        cpu::Prefetch(keys + at + line, ahead[2]);
      }
      LookUpPiece<T, kScales>(table, first + at, keys + at, out + at,
                              streaming);
    }
    part(at, bytes);
  }
}

// `tiles` are the result, the first input and the last input.
void LookUpTile(const std::byte* table, bool scales,
                const cpu::Tile (&tiles)[3], cpu::Extent extent,
                bool streaming) {
  // Without scaling, results are copied as bits, so one loop serves both 16-bit
  // dtypes.
  const auto run = !scales ? LookUpRows<Float16, false>
                   : tiles[0].dtype == DType::kFloat16
                       ? LookUpRows<Float16, true>
                       : LookUpRows<BFloat16, true>;
  run(table, tiles, extent, streaming);
}

}  // namespace
}  // namespace gemops::lanes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gemops {
namespace lanes {
HWY_EXPORT(LookUpTile);
}  // namespace lanes

namespace cpu {
namespace {

constexpr int64_t kEntries = 1 << 16;
// The minimum element count for a lookup. Filling the table then costs under 2%
// of the arithmetic that it saves.
constexpr int64_t kLeastCount = 64 * kEntries;
// Shorter rows would spend their time in partial pieces.
constexpr int64_t kLeastColumns = 512;

// Runs the op's step on all 65,536 keys. An op of two inputs is its first input
// times a factor, so passing 1 as that input gives the factor.
void FillTable(MapStep step, const Iteration& iteration, DType entry,
               Executor& executor, std::byte* table) {
  constexpr int64_t kBatch = 256;
  // A nominal cost in bytes for ParallelForBytes, high enough that many threads
  // share the work.
  constexpr double kBytesPerEntry = 32;
  ParallelForBytes(
      executor, kEntries / kBatch, kEntries * kBytesPerEntry,
      [&](int64_t begin, int64_t end) {
        uint16_t keys[kBatch];
        alignas(kCacheLine) float ones[kBatch], values[kBatch], results[kBatch];
        std::ranges::fill(ones, 1);
        std::byte* const slots[] = {
            reinterpret_cast<std::byte*>(results),
            reinterpret_cast<std::byte*>(iteration.inputs > 1 ? ones : values),
            reinterpret_cast<std::byte*>(values)};
        for (int64_t key = begin * kBatch; key < end * kBatch; key += kBatch) {
          std::iota(keys, keys + kBatch, key);
          Cast(keys, iteration.dtype, values, DType::kFloat32, kBatch);
          step(slots, iteration.parameters, kBatch);
          Cast(results, DType::kFloat32, table + key * SizeOf(entry), entry,
               kBatch);
        }
      });
}

}  // namespace

bool SuitsLookup(const Iteration& iteration) {
  const NestAxis& inner = iteration.loop.AxisOrUnit(0);
  bool suits = IsHalf(iteration.dtype) && inner.size >= kLeastColumns &&
               iteration.loop.Count() >= kLeastCount;
  for (int s = 0; s < iteration.slot_count(); ++s) {
    suits &= iteration.slots[s].dtype == iteration.dtype &&
             inner.stride[s] == SizeOf(iteration.dtype);
  }
  return suits;
}

absl::Status MapByLookup(const MapLoops& loops, const Stream& stream,
                         const Iteration& iteration) {
  using namespace lanes;  // NOLINT: the dispatch table is there.
  const bool scales = iteration.inputs > 1;
  const DType entry = scales ? DType::kFloat32 : iteration.dtype;
  Scratch table(stream);
  GEMOPS_RETURN_IF_ERROR(table.Allocate(kEntries * SizeOf(entry)));
  FillTable(loops.steps[static_cast<int>(iteration.dtype)], iteration, entry,
            stream.executor(), table.data());

  const Plane plane(iteration);
  const bool streams = plane.Streams();
  plane.ForEachTile(stream.executor(), kTaskBytes / BytesPerElement(iteration),
                    [&](const Offsets& offsets, Extent extent) {
                      const Tile tiles[] = {
                          plane.TileOf(kResultSlot, offsets),
                          plane.TileOf(kSourceSlot, offsets),
                          plane.TileOf(iteration.inputs, offsets)};
                      HWY_DYNAMIC_DISPATCH(LookUpTile)(
                          table.data(), scales, tiles, extent,
                          streams && tiles[0].SuitsStreaming(extent));
                    });
  return absl::OkStatus();
}

}  // namespace cpu
}  // namespace gemops
#endif
