#include "gemops/engines/attention/cpu/kernels.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engines/attention/cpu/kernels.cc"
#include "hwy/foreach_target.h"

#include "gemops/ops/cpu/dot-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gemops::lanes::HWY_NAMESPACE {
namespace {

#include "gemops/ops/math/numbers-inl.h"
// This one needs the one above.
#include "gemops/ops/math/exponential-inl.h"

template <class T>
void AddScores(cpu::FloatRows queries, int rows, const cpu::RowList& keys,
               cpu::FloatRows scores) {
  ForEachRowTile(rows, [&]<int kRows>(int row) HWY_ATTR {
    for (int first = 0; first < keys.count; first += cpu::kDotsInTile) {
      const std::byte* four[cpu::kDotsInTile];
      for (int i = 0; i < cpu::kDotsInTile; ++i) {
        four[i] = keys.rows[std::min(first + i, keys.count - 1)];
      }
      const auto add = [&](int i, hn::Vec128<float> dots) HWY_ATTR {
        const hn::Full128<float> d;
        float* const to = scores[row + i] + first;
        hn::StoreU(hn::Add(hn::LoadU(d, to), dots), d, to);
      };
      DotTile<kRows>(PlainReader<T>(), queries.From(row), four, keys.columns,
                     {keys.ahead, kStepBytes<PlainReader<T>>}, add);
    }
  });
}

attention::Normalizer Exponentiate(float* scores, int64_t count) {
  const FloatTag d;
  std::fill(scores + count, scores + cpu::PadTo(count, kFloatLanes), -INFINITY);
  Floats maxima = hn::Set(d, -INFINITY);
  for (int64_t i = 0; i < count; i += kFloatLanes) {
    // Passing over a NaN is harmless: it makes the total NaN.
    const Floats v = hn::LoadU(d, scores + i);
    maxima = hn::IfThenElse(hn::Gt(v, maxima), v, maxima);
  }
  const float greatest = hn::ReduceMax(d, maxima);
  const Floats offset = hn::Set(d, greatest == -INFINITY ? 0 : greatest);
  Floats totals = hn::Zero(d);
  for (int64_t i = 0; i < count; i += kFloatLanes) {
    const Floats shares =
        Exponential(hn::Sub(hn::LoadU(d, scores + i), offset));
    hn::StoreU(shares, d, scores + i);
    totals = hn::Add(totals, shares);
  }
  return {greatest, hn::ReduceSum(d, totals)};
}

template <class T>
constexpr attention::Kernels kKernels = {AddScores<T>, AddWeightedRows<T>,
                                         Exponentiate};

attention::Kernels OwnKernels(DType dtype) {
  if (dtype == DType::kFloat32) return kKernels<float>;
  return dtype == DType::kFloat16 ? kKernels<Float16> : kKernels<BFloat16>;
}

}  // namespace
}  // namespace gemops::lanes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gemops {
namespace lanes {
HWY_EXPORT(OwnKernels);
}  // namespace lanes

attention::Kernels attention::FindKernels(DType dtype) {
  using namespace lanes;  // NOLINT: the dispatch table is there.
  return HWY_DYNAMIC_DISPATCH(OwnKernels)(dtype);
}

}  // namespace gemops
#endif
