// The words of device/lanes.h that come from Highway's library of maths: those
// functions of it that are accurate over their whole range. Included once per
// target.

#if defined(GEMOPS_DEVICE_CPU_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef GEMOPS_DEVICE_CPU_MATH_INL_H_
#undef GEMOPS_DEVICE_CPU_MATH_INL_H_
#else
#define GEMOPS_DEVICE_CPU_MATH_INL_H_
#endif

#include "gemops/device/cpu/lanes-inl.h"
#include "hwy/contrib/math/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gemops::lanes::HWY_NAMESPACE {

template <Vector V>
HWY_INLINE V ArcSine(V a) {
  return hn::Asin(hn::DFromV<V>(), a);
}

template <Vector V>
HWY_INLINE V ArcCosine(V a) {
  return hn::Acos(hn::DFromV<V>(), a);
}

template <Vector V>
HWY_INLINE V ArcTangent(V a) {
  return hn::Atan(hn::DFromV<V>(), a);
}

template <Vector V>
HWY_INLINE V Hypotenuse(V a, V b) {
  return hn::Hypot(hn::DFromV<V>(), a, b);
}

// `Function::Of` a vector of float32, computed in float64.
template <class Function, Vector V>
HWY_NOINLINE V InFloat64(Function, V a) {
  const hn::DFromV<V> d;
  const hn::Half<decltype(d)> half;
  const hn::Repartition<double, decltype(d)> wide;
  return hn::Combine(
      d, hn::DemoteTo(half, Function::Of(hn::PromoteUpperTo(wide, a))),
      hn::DemoteTo(half, Function::Of(hn::PromoteLowerTo(wide, a))));
}

// Applies a function of single values to each lane, slowly.
template <class Function, Vector V>
HWY_INLINE V Lanewise(Function function, V a) {
  return EachLane(function, Spilled(a));
}

}  // namespace gemops::lanes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // GEMOPS_DEVICE_CPU_MATH_INL_H_
