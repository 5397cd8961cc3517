#include <atomic>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "gemops/ops/cpu/list.h"
#include "gemops/ops/cpu/tile.h"
#include "gemops/ops/launch.h"
#include "gemops/optimize/work.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "optimize/cpu/unscale.cc"
#include "hwy/foreach_target.h"

#include "gemops/device/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gemops::lanes::HWY_NAMESPACE {
namespace {

// Returns whether all `count` elements were finite.
template <class T>
bool UnscaleAs(std::byte* data, int64_t count, float factor) {
  const hn::ScalableTag<LaneFor<T>> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  auto are_finite = hn::FirstN(d, kLanes);
  for (; count > 0; count -= kLanes, data += kLanes * sizeof(T)) {
    cpu::Prefetch(data, cpu::kMapPrefetchBytes);
    const bool is_whole = count >= kLanes;
    const auto v =
        is_whole ? LoadLanes<T>(d, data) : LoadSomeLanes<T>(d, data, count);
    are_finite = hn::And(are_finite, hn::IsFinite(v));
    if (factor == 1) continue;
    const auto scaled = hn::Mul(v, hn::Set(d, factor));
    is_whole ? StoreLanes<T>(scaled, data)
             : StoreSomeLanes<T>(scaled, data, count);
  }
  return hn::AllTrue(d, are_finite);
}

bool UnscaleShare(const optimize::UnscaleWork& work, cpu::ListShare share) {
  const DType dtype = work.settings.dtype;
  const auto unscale = VisitDType(dtype, []<class T>(T) {
    return UnscaleAs<std::conditional_t<kIsFloating<T>, T, float>>;
  });
  bool are_finite = true;
  while (const auto piece = share.Next()) {
    are_finite &=
        unscale(work.items[piece->index].data + piece->begin * SizeOf(dtype),
                piece->end - piece->begin, *work.settings.inverse_scale_at);
  }
  return are_finite;
}

}  // namespace
}  // namespace gemops::lanes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gemops {
namespace lanes {
HWY_EXPORT(UnscaleShare);
}  // namespace lanes

namespace optimize {
namespace {

absl::Status Run(const CompiledOf<UnscaleWork>&, const Stream& stream,
                 const UnscaleWork& work) {
  std::atomic<bool> are_finite = true;
  cpu::ShareList(
      stream.executor(), work.size,
      [&](size_t i) { return work.items[i].count; },
      int64_t{2} * SizeOf(work.settings.dtype),
      [&](cpu::ListShare share) {
        using namespace lanes;  // NOLINT: the dispatch table is there.
        if (!HWY_DYNAMIC_DISPATCH(UnscaleShare)(work, share)) {
          are_finite = false;
        }
      });
  if (!are_finite) *work.settings.found_infinity_at = 1;
  return absl::OkStatus();
}

}  // namespace

const CompiledOf<UnscaleWork>* UnscaleOnCpu(int) {
  static constexpr EngineOf<UnscaleWork> kEngine = {Run};
  static constexpr CompiledOf<UnscaleWork> kCompiled = {&kEngine};
  return &kCompiled;
}

}  // namespace optimize
}  // namespace gemops
#endif
