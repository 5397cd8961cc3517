#include "gemops/engines/window/cpu/block.h"

#include <algorithm>

#include "gemops/ops/cpu/tile.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engines/window/cpu/block.cc"
#include "hwy/foreach_target.h"

#include "gemops/device/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gemops::lanes::HWY_NAMESPACE {
namespace {

using window::Block;
using window::Combination;

// Indices are computed in lanes as wide as the values'. One that those cannot
// hold saturates, and so is no pixel's.
template <class D>
HWY_INLINE hn::Vec<D> LoadIndices(D d, const int64_t* from) {
  const hn::Repartition<int64_t, D> wide;
  if constexpr (sizeof(hn::TFromD<D>) == 8) {
    return hn::LoadU(d, from);
  } else {
    return hn::OrderedDemote2To(d, hn::LoadU(wide, from),
                                hn::LoadU(wide, from + hn::Lanes(wide)));
  }
}

template <class V>
HWY_INLINE void StoreIndices(V v, int64_t* to) {
  const hn::Repartition<int64_t, hn::DFromV<V>> wide;
  if constexpr (sizeof(LaneOf<V>) == 8) {
    hn::StoreU(v, wide, to);
  } else {
    hn::StoreU(hn::PromoteLowerTo(wide, v), wide, to);
    hn::StoreU(hn::PromoteUpperTo(wide, v), wide, to + hn::Lanes(wide));
  }
}

template <class T, class V>
HWY_INLINE void StoreResult(V v, std::byte* to, bool streams) {
  const StoredTag<T, hn::DFromV<V>> stored;
  if constexpr (stored.MaxBytes() >= 16) {
    if (streams) {
      return hn::Stream(Narrow<T>(v), stored,
                        reinterpret_cast<StoredAs<T>*>(to));
    }
  }
  StoreLanes<T>(v, to);
}

// Computes kVectors vectors of channels at a time. The last of a pixel may run
// into the next pixel's results, which are written afterwards.
template <class T, Combination kCombination, bool kIndices, int kVectors,
          class F>
HWY_NOINLINE void Combine(const Block<F>& block) {
  const hn::ScalableTag<F> d;
  const hn::RebindToSigned<decltype(d)> di;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  constexpr bool kIsMax = kCombination == Combination::kMax;
  // Stores may alias anything, so what the loops use is copied out first.
  const window::Filter filter = block.filter;
  const int64_t channels = block.channels;
  const int64_t stride = block.pixel_stride;
  const int64_t pitch = block.source_pitch;
  const int64_t corner = block.rows.low * pitch + block.columns.low * stride;
  const bool prefetches = block.is_in_place;
  const int advance =
      filter.is_backward ? 1 : std::min(filter.columns.stride, 2);
  const bool streams = block.streams;
  const int64_t width = filter.columns.input;
  const std::byte* const source = block.source;
  std::byte* const result = block.result;
  auto* const indices = block.indices;
  const auto* const row_taps = block.rows.taps.data();
  const auto* const column_taps = block.columns.taps.data();
  const bool divides = kCombination == Combination::kSum && filter.averages();

  int64_t y = block.rows.first;
  for (const auto row : block.rows.results) {
    int64_t to = (y - block.rows.first) * block.result_pitch;
    int64_t own_index = y++ * width + block.columns.first;
    for (const auto column : block.columns.results) {
      for (int64_t c = 0; c < channels; c += kVectors * kLanes) {
        hn::Vec<decltype(d)> totals[kVectors];
        hn::Vec<decltype(di)> places[kVectors];
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v) {
          totals[v] = kIsMax ? hn::Neg(hn::Inf(d)) : hn::Zero(d);
          places[v] = hn::Set(
              di, kIsMax ? row.origin * width + column.origin : own_index);
        }
        for (int j = row.first_tap; j < row.end_tap; ++j) {
          const auto above = row_taps[j];
          const int64_t line = above.position * pitch - corner + c;
          for (size_t at = 0; prefetches && at < kVectors * kLanes * sizeof(T);
               at += cpu::kCacheLine) {
            // Each row of taps is a stream, whose next pixels are a stride
            // apart.
            for (int i = 0; i < advance; ++i) {
              cpu::Prefetch(source,
                            (line + (column.origin + i) * stride) * sizeof(T) +
                                at + cpu::kMapPrefetchBytes);
            }
          }
          for (int i = column.first_tap; i < column.end_tap; ++i) {
            const auto beside = column_taps[i];
            const int64_t from = line + beside.position * stride;
#pragma GCC unroll 4
            for (int v = 0; v < kVectors; ++v) {
              const auto value =
                  LoadLanes<T>(d, source + (from + v * kLanes) * sizeof(T));
              auto& total = totals[v];
              if constexpr (kIsMax) {
                const auto wins =
                    hn::Or(hn::Gt(value, total), hn::IsNaN(value));
                total = hn::IfThenElse(wins, value, total);
                places[v] = hn::IfThenElse(
                    hn::RebindMask(di, wins),
                    hn::Set(di, above.position * width + beside.position),
                    places[v]);
              } else if constexpr (kCombination == Combination::kMaxGradient) {
                const auto is_own = hn::Eq(
                    LoadIndices(di, indices + from + v * kLanes), places[v]);
                total = hn::MaskedAddOr(total, hn::RebindMask(d, is_own), total,
                                        value);
              } else if constexpr (kCombination == Combination::kSumOfShares) {
                const F divisor = filter.DivisorOf(above.factor, beside.factor);
                total = hn::Add(total, hn::Div(value, hn::Set(d, divisor)));
              } else if constexpr (kCombination == Combination::kWeightedSum) {
                total = hn::MulAdd(
                    value, hn::Set(d, above.factor * beside.factor), total);
              } else {
                total = hn::Add(total, value);
              }
            }
          }
        }
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v) {
          if (divides) {
            totals[v] = hn::Div(
                totals[v],
                hn::Set(d, filter.DivisorOf(row.divisor, column.divisor)));
          }
          StoreResult<T>(totals[v], result + (to + c + v * kLanes) * sizeof(T),
                         streams);
          if (kIndices) StoreIndices(places[v], indices + to + c + v * kLanes);
        }
      }
      to += stride;
      ++own_index;
    }
  }
}

template <class T, Combination kCombination, bool kIndices = false, class F>
void CombineAs(const Block<F>& block) {
  constexpr int64_t kLanes = hn::MaxLanes(hn::ScalableTag<F>());
  static_assert(kLanes <= window::kMostLanes);
  // Four vectors share the work of finding a tap.
  const bool has_four = block.is_in_place ? block.channels % (4 * kLanes) == 0
                                          : block.channels > 2 * kLanes;
  (has_four ? Combine<T, kCombination, kIndices, 4, F>
            : Combine<T, kCombination, kIndices, 1, F>)(block);
}

template <class T>
void CombineAny(const Block<LaneFor<T>>& block) {
  using enum Combination;
  switch (block.filter.combination()) {
    case kMax:
      return block.indices != nullptr ? CombineAs<T, kMax, true>(block)
                                      : CombineAs<T, kMax>(block);
    case kMaxGradient:
      return CombineAs<T, kMaxGradient>(block);
    case kSumOfShares:
      return CombineAs<T, kSumOfShares>(block);
    case kWeightedSum:
      return CombineAs<T, kWeightedSum>(block);
    default:
      return CombineAs<T, kSum>(block);
  }
}

void CombineFloats(const Block<float>& block) {
  if (block.dtype == DType::kFloat32) return CombineAny<float>(block);
  block.dtype == DType::kFloat16 ? CombineAny<Float16>(block)
                                 : CombineAny<BFloat16>(block);
}

void CombineDoubles(const Block<double>& block) { CombineAny<double>(block); }

}  // namespace
}  // namespace gemops::lanes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gemops {
namespace lanes {
HWY_EXPORT(CombineFloats);
HWY_EXPORT(CombineDoubles);
}  // namespace lanes

void window::CombineBlock(const Block<float>& block) {
  using namespace lanes;  // NOLINT: the dispatch table is there.
  HWY_DYNAMIC_DISPATCH(CombineFloats)(block);
}

void window::CombineBlock(const Block<double>& block) {
  using namespace lanes;  // NOLINT: the dispatch table is there.
  HWY_DYNAMIC_DISPATCH(CombineDoubles)(block);
}

}  // namespace gemops
#endif
