#include "gemops/shape/cpu/ramp.h"

#include <algorithm>
#include <bit>

#include "gemops/ops/cpu/tile.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "shape/cpu/ramp.cc"
#include "hwy/foreach_target.h"

#include "gemops/device/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gemops::lanes::HWY_NAMESPACE {
namespace {

// Values that are converted or scattered are first made this many at a time.
constexpr int64_t kBatch = 512;

template <class T>
void FillAs(const Iteration& ramp, int64_t first, int64_t end) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  const auto start = hn::Set(d, std::bit_cast<T>(ramp.parameters[0]));
  const auto step = hn::Set(d, std::bit_cast<T>(ramp.parameters[1]));
  const Slot& out = ramp.slots[kResultSlot];
  const int64_t stride = ramp.loop.AxisOrUnit(0).stride[kResultSlot];
  auto positions = hn::Iota(d, first);
  const auto next = [&]() HWY_ATTR {
    const auto values = hn::Add(start, hn::Mul(positions, step));
    positions = hn::Add(positions, hn::Set(d, kLanes));
    return values;
  };
  if (out.dtype == DTypeOf<T>() && stride == sizeof(T)) {
    T* const dense = reinterpret_cast<T*>(out.data);
    for (; first + kLanes <= end; first += kLanes) {
      hn::StoreU(next(), d, dense + first);
    }
  }
  for (; first < end; first += kBatch) {
    const int64_t count = std::min(kBatch, end - first);
    HWY_ALIGN T values[kBatch];
    for (int64_t i = 0; i < count; i += kLanes) {
      hn::Store(next(), d, values + i);
    }
    cpu::CopyTile(cpu::Tile::Dense(values, ramp.dtype, count),
                  {out.data + first * stride, out.dtype, 0, stride},
                  {1, count});
  }
}

void FillAnyRamp(const Iteration& ramp, int64_t begin, int64_t end) {
  (IsFloating(ramp.dtype) ? FillAs<double> : FillAs<int64_t>)(ramp, begin, end);
}

}  // namespace
}  // namespace gemops::lanes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gemops {
namespace lanes {
HWY_EXPORT(FillAnyRamp);
}  // namespace lanes

void shape::FillRamp(const Iteration& ramp, int64_t begin, int64_t end) {
  using namespace lanes;  // NOLINT: the dispatch table is there.
  HWY_DYNAMIC_DISPATCH(FillAnyRamp)(ramp, begin, end);
}

}  // namespace gemops
#endif
