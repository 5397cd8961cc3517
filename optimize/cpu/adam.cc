#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "gemops/ops/cpu/list.h"
#include "gemops/ops/cpu/tile.h"
#include "gemops/ops/launch.h"
#include "gemops/optimize/work.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "optimize/cpu/adam.cc"
#include "hwy/foreach_target.h"

#include "gemops/device/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gemops::lanes::HWY_NAMESPACE {
namespace {

#include "gemops/optimize/adam-inl.h"

// Updates the `count` elements from number `i` on: a whole vector, or fewer.
template <class T, bool kWhole, class V>
HWY_INLINE void UpdateVector(const Adam<V>& adam,
                             const optimize::AdamItem& item, int64_t i,
                             size_t count) {
  const hn::DFromV<V> d;
  V x[optimize::kAdamArrays];
#pragma GCC unroll 5
  for (int a = 0; a < optimize::kAdamArrays; ++a) {
    x[a] = hn::Zero(d);
    if (a == optimize::kPeak && item.arrays[a] == nullptr) continue;
    const std::byte* from = item.arrays[a] + i * sizeof(T);
    cpu::Prefetch(from, cpu::kMapPrefetchBytes / 2);
    x[a] = kWhole ? LoadLanes<T>(d, from) : LoadSomeLanes<T>(d, from, count);
  }
  adam.Update(x, item.arrays[optimize::kPeak] != nullptr);
#pragma GCC unroll 5
  for (int a = 0; a < optimize::kAdamArrays; ++a) {
    if (a == optimize::kPeak && item.arrays[a] == nullptr) continue;
    if (a == optimize::kGradient && !adam.scales()) continue;
    std::byte* to = item.arrays[a] + i * sizeof(T);
    kWhole ? StoreLanes<T>(x[a], to) : StoreSomeLanes<T>(x[a], to, count);
  }
}

// The item is a copy, which cannot alias the stores.
template <class T>
void UpdateAs(const optimize::AdamSettings& settings,
              const optimize::AdamItem item, int64_t i, int64_t end) {
  using D = hn::ScalableTag<LaneFor<T>>;
  constexpr int64_t kLanes = hn::MaxLanes(D());
  const Adam<hn::Vec<D>> adam(settings, *item.step);
  for (; i + kLanes <= end; i += kLanes) {
    UpdateVector<T, true>(adam, item, i, kLanes);
  }
  if (i < end) UpdateVector<T, false>(adam, item, i, end - i);
}

void UpdateShare(const optimize::AdamWork& work, cpu::ListShare share) {
  const auto update = VisitDType(work.settings.dtype, []<class T>(T) {
    return UpdateAs<std::conditional_t<kIsFloating<T>, T, float>>;
  });
  while (const auto piece = share.Next()) {
    update(work.settings, work.items[piece->index], piece->begin, piece->end);
  }
}

}  // namespace
}  // namespace gemops::lanes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gemops {
namespace lanes {
HWY_EXPORT(UpdateShare);
}  // namespace lanes

namespace optimize {
namespace {

// Four arrays are read, and three written.
constexpr int64_t kStreams = 7;

absl::Status Run(const CompiledOf<AdamWork>&, const Stream& stream,
                 const AdamWork& work) {
  const float* found = work.settings.found_infinity_at;
  if (found != nullptr && *found == 1) return absl::OkStatus();
  cpu::ShareList(
      stream.executor(), work.size,
      [&](size_t i) { return work.items[i].count; },
      kStreams * SizeOf(work.settings.dtype),
      [&](cpu::ListShare share) {
        using namespace lanes;  // NOLINT: the dispatch table is there.
        HWY_DYNAMIC_DISPATCH(UpdateShare)(work, share);
      });
  return absl::OkStatus();
}

}  // namespace

const CompiledOf<AdamWork>* AdamOnCpu(int) {
  static constexpr EngineOf<AdamWork> kEngine = {Run};
  static constexpr CompiledOf<AdamWork> kCompiled = {&kEngine};
  return &kCompiled;
}

}  // namespace optimize
}  // namespace gemops
#endif
