// The words of device/lanes.h that Highway lacks, for vectors, and loads and
// stores that convert between elements and lanes. Included once per target.

#if defined(GEMOPS_DEVICE_CPU_LANES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef GEMOPS_DEVICE_CPU_LANES_INL_H_
#undef GEMOPS_DEVICE_CPU_LANES_INL_H_
#else
#define GEMOPS_DEVICE_CPU_LANES_INL_H_
#endif

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "gemops/device/lanes.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace gemops::lanes::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using lanes::AllOf;
using lanes::Exponent;
using lanes::Fma;
using lanes::LowBitsAsExponent;
using lanes::MaxOrNaN;
using lanes::MinOrNaN;
using lanes::QuickDiv;
using lanes::RoundDown;
using lanes::Significand;
using lanes::SlowFmod;
using lanes::Splat;
using lanes::TruncDivMod;

template <class V>
concept Vector = !OneLane<V>;

template <Vector V>
HWY_INLINE V Splat(LaneOf<V> value) {
  return hn::Set(hn::DFromV<V>(), value);
}

template <Vector V, class Mask>
HWY_INLINE bool AllOf(Mask mask) {
  return hn::AllTrue(hn::DFromV<V>(), mask);
}

template <class V>
struct Spilled {
  explicit Spilled(V v) { hn::StoreU(v, hn::DFromV<V>(), lane); }
  V Reload() const { return hn::LoadU(hn::DFromV<V>(), lane); }

  LaneOf<V> lane[hn::MaxLanes(hn::DFromV<V>())];
};

// Applies a function of single values to each lane.
template <class Function, class V, class... Rest>
HWY_NOINLINE V EachLane(Function function, Spilled<V> first,
                        Spilled<Rest>... rest) {
  for (size_t i = 0; i < std::size(first.lane); ++i) {
    first.lane[i] = function(first.lane[i], rest.lane[i]...);
  }
  return first.Reload();
}

template <Vector V>
HWY_INLINE V Fma(V a, V b, V c) {
  if constexpr (HWY_NATIVE_FMA) {
    return hn::MulAdd(a, b, c);
  } else {
    return EachLane([](auto... x) { return lanes::Fma(x...); }, Spilled(a),
                    Spilled(b), Spilled(c));
  }
}

// Highway's Floor, except that on SSE2 that turns -0 into 0.
template <Vector V>
HWY_INLINE V RoundDown(V a) {
  return HWY_TARGET == HWY_SSE2 ? hn::CopySign(hn::Floor(a), a) : hn::Floor(a);
}

template <Vector V>
HWY_INLINE V SlowFmod(V a, V b) {
  return EachLane([](auto... x) { return lanes::SlowFmod(x...); }, Spilled(a),
                  Spilled(b));
}

template <Vector V>
HWY_INLINE V QuickDiv(V a, V b) {
  return hn::Div(a, b);
}

template <Vector V>
HWY_INLINE V MaxOrNaN(V a, V b) {
  if constexpr (FloatLanes<V>) {
    // All bits set is a NaN.
    return hn::Or(hn::Max(a, b),
                  hn::VecFromMask(hn::DFromV<V>(), hn::IsEitherNaN(a, b)));
  } else {
    return hn::Max(a, b);
  }
}

template <Vector V>
HWY_INLINE V MinOrNaN(V a, V b) {
  if constexpr (FloatLanes<V>) {
    return hn::Or(hn::Min(a, b),
                  hn::VecFromMask(hn::DFromV<V>(), hn::IsEitherNaN(a, b)));
  } else {
    return hn::Min(a, b);
  }
}

template <Vector V>
HWY_INLINE V LowBitsAsExponent(V a) {
  const hn::DFromV<V> d;
  const auto bits = hn::BitCast(hn::RebindToUnsigned<decltype(d)>(), a);
  return hn::BitCast(d, hn::ShiftLeft<hwy::MantissaBits<LaneOf<V>>()>(bits));
}

template <Vector V>
HWY_INLINE V Significand(V a) {
  const hn::DFromV<V> d;
  return hn::Or(hn::AndNot(hn::Inf(d), a), hn::Set(d, 1));
}

template <Vector V>
HWY_INLINE V Exponent(V a) {
  return hn::GetExponent(a);
}

// Integers are divided as floats. A quotient that is not whole lies at least
// 1 / |a| from any whole number, relatively, so rounding cannot carry it across
// one as long as `a` fits the float's mantissa.
template <class V>
HWY_INLINE V TruncQuotient(V a, V b) {
  using T = LaneOf<V>;
  const hn::DFromV<V> d;
  if constexpr (sizeof(T) <= 2) {
    const hn::RepartitionToWide<hn::RebindToSigned<decltype(d)>> wide;
    const auto divide = [&](auto x, auto y) HWY_ATTR {
      if constexpr (sizeof(T) == 1) {
        return TruncQuotient(x, y);
      } else {
        const hn::RebindToFloat<decltype(wide)> df;
        return hn::ConvertInRangeTo(
            wide, hn::Div(hn::ConvertTo(df, x), hn::ConvertTo(df, y)));
      }
    };
    const auto even =
        divide(hn::PromoteEvenTo(wide, a), hn::PromoteEvenTo(wide, b));
    const auto odd =
        divide(hn::PromoteOddTo(wide, a), hn::PromoteOddTo(wide, b));
    return hn::OddEven(hn::BitCast(d, hn::ShiftLeft<8 * sizeof(T)>(odd)),
                       hn::BitCast(d, even));
  } else if constexpr (sizeof(T) == 4) {
    const hn::Repartition<double, decltype(d)> df;
    const hn::Half<decltype(d)> half;
    const auto lower =
        hn::Div(hn::PromoteLowerTo(df, a), hn::PromoteLowerTo(df, b));
    const auto upper =
        hn::Div(hn::PromoteUpperTo(df, a), hn::PromoteUpperTo(df, b));
    return hn::IfThenElse(hn::Eq(b, hn::Set(d, -1)), hn::Neg(a),
                          hn::Combine(d, hn::DemoteInRangeTo(half, upper),
                                      hn::DemoteInRangeTo(half, lower)));
  } else {
    const V bias = hn::Set(d, int64_t{1} << 50);
    const V excess = hn::And(hn::Or(hn::Add(a, bias), hn::Add(b, bias)),
                             hn::Set(d, -(int64_t{1} << 51)));
    if (HWY_UNLIKELY(!hn::AllBits0(d, excess))) {
      return EachLane(
          [](auto... x) { return lanes::TruncDivMod(x...).quotient; },
          Spilled(a), Spilled(b));
    }
    // Before AVX-512 nothing converts between int64 and double, but next to
    // 1.5 * 2^52 a double's low bits are an integer.
    const hn::RebindToFloat<decltype(d)> df;
    const auto anchor = hn::Set(df, 0x1.8p52);
    const V anchor_bits = hn::BitCast(d, anchor);
    const auto ratio =
        hn::Div(hn::Sub(hn::BitCast(df, hn::Add(a, anchor_bits)), anchor),
                hn::Sub(hn::BitCast(df, hn::Add(b, anchor_bits)), anchor));
    return hn::Sub(hn::BitCast(d, hn::Add(hn::Trunc(ratio), anchor)),
                   anchor_bits);
  }
}

template <Vector V>
HWY_INLINE DivMod<V> TruncDivMod(V a, V b) {
  const V quotient = TruncQuotient(a, b);
  return {quotient, hn::Sub(a, hn::Mul(quotient, b))};
}

// How Highway sees an element of type T in memory.
template <class T>
using StoredAs = std::conditional_t<kIsHalf<T>, uint16_t, LaneFor<T>>;

template <class T, class D>
using StoredTag = hn::Rebind<StoredAs<T>, D>;

template <class T, class D>
using HalfTag = hn::Rebind<std::conditional_t<std::is_same_v<T, Float16>,
                                              hwy::float16_t, hwy::bfloat16_t>,
                           D>;

// Elements of type T, as stored, into lanes of D that are no narrower.
template <class T, class D, class V>
HWY_INLINE hn::Vec<D> Widen(D d, V stored) {
  if constexpr (std::is_same_v<T, bool>) {
    return Widen<uint8_t>(d, hn::Min(stored, Splat<V>(1)));
  } else if constexpr (kIsHalf<T>) {
    const auto v = hn::PromoteTo(d, hn::BitCast(HalfTag<T, D>(), stored));
    if constexpr (std::is_same_v<T, Float16> && HWY_TARGET != HWY_AVX2 &&
                  HWY_TARGET != HWY_AVX3) {
      // Where Highway emulates this, inf and NaN come out as 65536 and up.
      return hn::Or(v, hn::IfThenElseZero(hn::Ge(hn::Abs(v), hn::Set(d, 65536)),
                                          hn::Inf(d)));
    }
    return v;
  } else if constexpr (sizeof(T) < sizeof(hn::TFromD<D>)) {
    return hn::PromoteTo(d, stored);
  } else {
    return hn::BitCast(d, stored);
  }
}

// The bits of floats, with the nearest bfloat16 in each upper half. Highway's
// own rounding spends three more operations on keeping a NaN's payload.
template <class V>
HWY_INLINE auto RoundToBFloat16(V v) {
  const hn::DFromV<V> d;
  const hn::RebindToUnsigned<decltype(d)> du;
  const auto bits = hn::BitCast(du, v);
  const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(du, 1));
  return hn::Or(hn::Add(hn::Add(bits, hn::Set(du, 0x7FFF)), odd),
                hn::BitCast(du, hn::VecFromMask(d, hn::IsNaN(v))));
}

// Lanes of LaneFor<T> into elements of type T, as stored.
template <class T, class V>
HWY_INLINE auto Narrow(V v) {
  using D = hn::DFromV<V>;
  if constexpr (std::is_same_v<T, bool>) {
    return hn::Min(v, Splat<V>(1));
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return hn::TruncateTo(StoredTag<T, D>(),
                          hn::ShiftRight<16>(RoundToBFloat16(v)));
  } else if constexpr (std::is_same_v<T, Float16>) {
    return hn::BitCast(StoredTag<T, D>(), hn::DemoteTo(HalfTag<T, D>(), v));
  } else {
    return v;
  }
}

template <class T, class D>
HWY_INLINE hn::Vec<D> LoadLanes(D d, const std::byte* from) {
  return Widen<T>(d, hn::LoadU(StoredTag<T, D>(),
                               reinterpret_cast<const StoredAs<T>*>(from)));
}

// Reads only `count` elements; the other lanes are zero.
template <class T, class D>
HWY_NOINLINE hn::Vec<D> LoadSomeLanes(D d, const std::byte* from,
                                      size_t count) {
  return Widen<T>(d,
                  hn::LoadN(StoredTag<T, D>(),
                            reinterpret_cast<const StoredAs<T>*>(from), count));
}

// One element of type T in every lane.
template <class T, class D>
HWY_INLINE hn::Vec<D> LoadRepeated(D d, const std::byte* from) {
  const hn::CappedTag<hn::TFromD<D>, 1> one;
  return hn::Set(d, hn::GetLane(LoadLanes<T>(one, from)));
}

template <class T, class V>
HWY_INLINE void StoreLanes(V v, std::byte* to) {
  hn::StoreU(Narrow<T>(v), StoredTag<T, hn::DFromV<V>>(),
             reinterpret_cast<StoredAs<T>*>(to));
}

template <class T, class V>
HWY_NOINLINE void StoreSomeLanes(V v, std::byte* to, size_t count) {
  hn::StoreN(Narrow<T>(v), StoredTag<T, hn::DFromV<V>>(),
             reinterpret_cast<StoredAs<T>*>(to), count);
}

// Two vectors' worth of adjacent elements, in whichever lanes are cheapest: for
// bfloat16 the even and the odd ones, which takes no shuffle.
template <class T, class D>
HWY_INLINE Pair<hn::Vec<D>> LoadPair(D d, const std::byte* from) {
  if constexpr (std::is_same_v<T, BFloat16>) {
    const hn::RebindToUnsigned<D> du;
    const auto both = hn::LoadU(du, reinterpret_cast<const uint32_t*>(from));
    return {hn::BitCast(d, hn::ShiftLeft<16>(both)),
            hn::BitCast(d, hn::And(both, hn::Set(du, 0xFFFF0000)))};
  } else {
    return {LoadLanes<T>(d, from),
            LoadLanes<T>(d, from + hn::MaxLanes(d) * sizeof(T))};
  }
}

// With `streaming` it stores past the caches, and `to` is aligned to the pair.
template <class T, class V>
HWY_INLINE void StorePair(Pair<V> pair, std::byte* to, bool streaming) {
  const hn::Repartition<StoredAs<T>, hn::DFromV<V>> whole;
  const auto store = [&](auto v, size_t i) HWY_ATTR {
    auto* at = reinterpret_cast<StoredAs<T>*>(to) + i * hn::MaxLanes(whole);
    if (streaming) {
      hn::Stream(v, whole, at);
    } else {
      hn::StoreU(v, whole, at);
    }
  };
  if constexpr (std::is_same_v<T, BFloat16>) {
    const auto even = hn::ShiftRight<16>(RoundToBFloat16(pair.first));
    store(hn::OddEven(hn::BitCast(whole, RoundToBFloat16(pair.second)),
                      hn::BitCast(whole, even)),
          0);
  } else if constexpr (std::is_same_v<T, Float16>) {
    store(hn::Combine(whole, Narrow<T>(pair.second), Narrow<T>(pair.first)), 0);
  } else {
    store(Narrow<T>(pair.first), 0);
    store(Narrow<T>(pair.second), 1);
  }
}

}  // namespace gemops::lanes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // GEMOPS_DEVICE_CPU_LANES_INL_H_
