// Conversion between dtypes, and the scaling that may precede it.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "gemops/device/lanes.h"
#include "gemops/ops/cpu/tile.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/cast.cc"
#include "hwy/foreach_target.h"

#include "gemops/device/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gemops::lanes::HWY_NAMESPACE {
namespace {

// The compiler vectorizes these 56 loops as well as we could.
template <class From, class To>
HWY_NOINLINE void CastPlain(const std::byte* from, std::byte* to,
                            int64_t count) {
  const auto* HWY_RESTRICT in = reinterpret_cast<const LaneFor<From>*>(from);
  auto* HWY_RESTRICT out = reinterpret_cast<LaneFor<To>*>(to);
  constexpr int64_t kBlock = 4 * cpu::kCacheLine / sizeof(From);
  for (int64_t block = 0; block < count; block += kBlock) {
    for (int64_t line = 0; line < 4; ++line) {
      cpu::Prefetch(from + block * sizeof(From) + line * cpu::kCacheLine,
                    cpu::kCopyPrefetchBytes);
    }
    const int64_t end = std::min(block + kBlock, count);
    for (int64_t i = block; i < end; ++i) {
      out[i] = Convert<To>(Convert<From>(in[i]));
    }
  }
}

// Between float and a 16-bit float.
template <class From, class To>
HWY_NOINLINE void CastFloats(const std::byte* from, std::byte* to,
                             int64_t count) {
  const hn::ScalableTag<float> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    cpu::Prefetch(from + i * sizeof(From), cpu::kCopyPrefetchBytes);
    StoreLanes<To>(LoadLanes<From>(d, from + i * sizeof(From)),
                   to + i * sizeof(To));
  }
  if (i == count) return;
  StoreSomeLanes<To>(LoadSomeLanes<From>(d, from + i * sizeof(From), count - i),
                     to + i * sizeof(To), count - i);
}

template <class From, class To>
void CastRun(const std::byte* from, std::byte* to, int64_t count) {
  if constexpr (std::is_same_v<From, To>) {
    std::memcpy(to, from, count * sizeof(To));
  } else if constexpr (!kIsHalf<From> && !kIsHalf<To>) {
    CastPlain<From, To>(from, to, count);
  } else if constexpr (std::is_same_v<From, float> ||
                       std::is_same_v<To, float>) {
    CastFloats<From, To>(from, to, count);
  } else {
    // Through float, as PyTorch does, even where that rounds twice.
    constexpr int64_t kBatch = 512;
    HWY_ALIGN std::byte floats[kBatch * sizeof(float)];
    for (int64_t i = 0; i < count; i += kBatch) {
      const int64_t batch = std::min(kBatch, count - i);
      CastRun<From, float>(from + i * sizeof(From), floats, batch);
      CastRun<float, To>(floats, to + i * sizeof(To), batch);
    }
  }
}

void CastAny(const std::byte* from, DType from_dtype, std::byte* to,
             DType to_dtype, int64_t count) {
  VisitDType(from_dtype, [&]<class From>(From) {
    return VisitDType(to_dtype, []<class To>(To) { return CastRun<From, To>; });
  })(from, to, count);
}

void DivideEach(double* values, int64_t count, int64_t divisor) {
  // Only a power of two has an exact reciprocal.
  if (std::has_single_bit<uint64_t>(divisor)) {
    const double reciprocal = 1 / static_cast<double>(divisor);
    for (int64_t i = 0; i < count; ++i) values[i] *= reciprocal;
  } else {
    const auto by = static_cast<double>(divisor);
    for (int64_t i = 0; i < count; ++i) values[i] /= by;
  }
}

}  // namespace
}  // namespace gemops::lanes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gemops {
namespace lanes {
HWY_EXPORT(CastAny);
HWY_EXPORT(DivideEach);
}  // namespace lanes

void cpu::Cast(const void* from, DType from_dtype, void* to, DType to_dtype,
               int64_t count) {
  using namespace lanes;  // NOLINT: the dispatch table is there.
  HWY_DYNAMIC_DISPATCH(CastAny)(static_cast<const std::byte*>(from), from_dtype,
                                static_cast<std::byte*>(to), to_dtype, count);
}

void cpu::DivideAll(double* values, int64_t count, int64_t divisor) {
  using namespace lanes;  // NOLINT: the dispatch table is there.
  HWY_DYNAMIC_DISPATCH(DivideEach)(values, count, divisor);
}

}  // namespace gemops
#endif
