#include "gemops/engines/count/cpu/flags.h"

#include "gemops/ops/cpu/tile.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engines/count/cpu/flags.cc"
#include "hwy/foreach_target.h"

#include "gemops/device/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gemops::lanes::HWY_NAMESPACE {
namespace {

int64_t CountTrue(const uint8_t* flags, int64_t size) {
  const hn::ScalableTag<uint8_t> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  int64_t count = 0;
  int64_t i = 0;
  for (; i + kLanes <= size; i += kLanes) {
    cpu::Prefetch(reinterpret_cast<const std::byte*>(flags + i),
                  cpu::kOneStreamPrefetchBytes);
    count += hn::CountTrue(d, hn::Ne(hn::LoadU(d, flags + i), hn::Zero(d)));
  }
  for (; i < size; ++i) count += flags[i] != 0;
  return count;
}

int64_t ListTrue(const uint8_t* flags, int64_t size, int32_t* positions) {
  const hn::ScalableTag<int32_t> d;
  const hn::Rebind<uint8_t, decltype(d)> bytes;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  int64_t count = 0;
  int64_t i = 0;
  for (auto at = hn::Iota(d, 0); i + kLanes <= size;
       i += kLanes, at = hn::Add(at, hn::Set(d, kLanes))) {
    const auto is_true =
        hn::Ne(hn::PromoteTo(d, hn::LoadU(bytes, flags + i)), hn::Zero(d));
    // Not CompressStore, which AMD's cores run very slowly.
    hn::StoreU(hn::Compress(at, is_true), d, positions + count);
    count += hn::CountTrue(d, is_true);
  }
  for (; i < size; ++i) {
    positions[count] = static_cast<int32_t>(i);
    count += flags[i] != 0;
  }
  return count;
}

}  // namespace
}  // namespace gemops::lanes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gemops {
namespace lanes {
HWY_EXPORT(CountTrue);
HWY_EXPORT(ListTrue);
}  // namespace lanes

int64_t count::CountFlags(const Mask& tile) {
  using namespace lanes;  // NOLINT: the dispatch table is there.
  return HWY_DYNAMIC_DISPATCH(CountTrue)(tile.flags, tile.size);
}

int64_t count::ListFlags(const Mask& tile, int32_t* positions) {
  using namespace lanes;  // NOLINT: the dispatch table is there.
  return HWY_DYNAMIC_DISPATCH(ListTrue)(tile.flags, tile.size, positions);
}

}  // namespace gemops
#endif
