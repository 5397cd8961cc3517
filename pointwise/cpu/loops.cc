// The Highway loops of one pointwise kernel; see ops/kernel.bzl.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "gemops/ops/elementwise.h"
#include "gemops/pointwise/cpu/engine.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "pointwise/cpu/loops.cc"
#include "hwy/foreach_target.h"

#include "gemops/device/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gemops::lanes::HWY_NAMESPACE {
namespace {

#include GEMOPS_ARITHMETIC
using Op = GEMOPS_FUNCTOR;

// One element of type T in every lane.
template <class T, class D>
HWY_INLINE hn::Vec<D> LoadRepeated(D d, const std::byte* from) {
  const hn::CappedTag<hn::TFromD<D>, 1> one;
  return hn::Set(d, hn::GetLane(LoadLanes<T>(one, from)));
}

// One row of one input, read as lanes of D.
template <class T, class D>
class RowReader {
 public:
  using Form = cpu::MapRows::Form;

  HWY_INLINE RowReader(const cpu::MapRows& rows, int64_t row, int64_t columns)
      : data_(rows.data + row * rows.row_stride),
        ahead_(cpu::PrefetchDistance(columns * sizeof(T), rows.row_stride)),
        dense_(rows.form == Form::kDense) {
    if (rows.form == Form::kRepeated) {
      repeated_ = LoadRepeated<T>(D(), data_);
    } else if (rows.form == Form::kRepeatedWide) {
      repeated_ = LoadRepeated<hn::TFromD<D>>(D(), data_);
    }
  }

  HWY_INLINE Pair<hn::Vec<D>> Load(int64_t i) const {
    if (!dense_) return {repeated_, repeated_};
    constexpr int64_t kBytes = 2 * hn::MaxLanes(D()) * sizeof(T);
    for (int64_t line = 0; line < kBytes; line += cpu::kCacheLine) {
      cpu::Prefetch(data_ + i * sizeof(T), ahead_ + line);
    }
    return LoadPair<T>(D(), data_ + i * sizeof(T));
  }

  // The spare lanes hold 1, which keeps every op on its fast path.
  HWY_INLINE hn::Vec<D> LoadSome(int64_t i, int64_t count) const {
    if (!dense_) return repeated_;
    if (count == hn::MaxLanes(D())) {
      cpu::Prefetch(data_ + i * sizeof(T), ahead_);
      return LoadLanes<T>(D(), data_ + i * sizeof(T));
    }
    return hn::IfThenElse(hn::FirstN(D(), count),
                          LoadSomeLanes<T>(D(), data_ + i * sizeof(T), count),
                          hn::Set(D(), 1));
  }

 private:
  const std::byte* data_;
  int64_t ahead_;
  bool dense_;
  hn::Vec<D> repeated_ = hn::Zero(D());
};

// `zeros` gathers the lanes in which an integer divisor was zero.
template <class Functor, class V, class Mask>
HWY_INLINE V Apply(V a, V b, V parameter, Mask& zeros) {
  if constexpr (Functor::kInputs == 1) {
    return Functor()(a);
  } else if constexpr (Functor::kHasParameter) {
    return Functor()(a, b, parameter);
  } else if constexpr (Functor::kDivides && IntegerLanes<V>) {
    const Mask zero = Eq(b, Splat<V>(0));
    zeros = Or(zeros, zero);
    return hn::IfThenZeroElse(zero, Functor()(a, b));
  } else {
    return Functor()(a, b);
  }
}

template <class T>
bool MapTile(const cpu::MapTile& tile) {
  using D = hn::ScalableTag<LaneFor<T>>;
  constexpr int64_t kLanes = hn::MaxLanes(D());
  const auto [rows, columns] = tile.extent;
  const bool streaming = tile.streaming;
  // A row's last vector is a whole one, that overlaps the one before, unless
  // that would read results.
  const bool steps_back = columns >= kLanes && !streaming && !tile.in_place;
  auto zeros = hn::MaskFalse(D());
  const auto parameter = LoadRepeated<T>(D(), tile.parameter->bytes);

  for (int64_t row = 0; row < rows; ++row) {
    const RowReader<T, D> a(tile.inputs[0], row, columns);
    const RowReader<T, D> b(tile.inputs[Op::kInputs - 1], row, columns);
    std::byte* out = tile.out.data + row * tile.out.row_stride;

    // Streaming stores must be aligned, so a ragged stretch may come first as
    // well as last. One loop serves both, to keep the op's code small.
    constexpr int64_t kPair = 2 * kLanes;
    const int64_t head = -reinterpret_cast<uintptr_t>(out) / sizeof(T) % kPair;
    int64_t ragged_end = streaming ? std::min(head, columns) : 0;
    for (int64_t i = 0; i < columns; ragged_end = columns) {
      while (i < ragged_end) {
        if (steps_back) i = std::min(i, columns - kLanes);
        const int64_t count = std::min(kLanes, ragged_end - i);
        const auto result = Apply<Op>(a.LoadSome(i, count),
                                      b.LoadSome(i, count), parameter, zeros);
        if (count == kLanes) {
          StoreLanes<T>(result, out + i * sizeof(T));
        } else {
          StoreSomeLanes<T>(result, out + i * sizeof(T), count);
        }
        i += count;
      }
      for (; i + kPair <= columns; i += kPair) {
        const auto x = a.Load(i);
        const auto y = b.Load(i);
        StorePair<T>(Pair{Apply<Op>(x.first, y.first, parameter, zeros),
                          Apply<Op>(x.second, y.second, parameter, zeros)},
                     out + i * sizeof(T), streaming);
      }
    }
  }
  return hn::AllFalse(D(), zeros);
}

const Compiled* Loops() {
  static constexpr cpu::MapLoops kLoops = [] {
    cpu::MapLoops loops = {{&cpu::kMapEngine, Op::kDomain}, {}};
    ForEachDTypeIn<Op::kDomain>(
        [&]<class T>(T, int index) { loops.by_dtype[index] = MapTile<T>; });
    return loops;
  }();
  return &kLoops;
}

}  // namespace
}  // namespace gemops::lanes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gemops::compiled {

using namespace lanes;  // NOLINT: the targets' namespaces are there.
HWY_EXPORT(Loops);

const Compiled* GEMOPS_ENTRY() { return HWY_DYNAMIC_DISPATCH(Loops)(); }

}  // namespace gemops::compiled
#endif
