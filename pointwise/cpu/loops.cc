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

// A factor is never rounded to a 16-bit float.
template <class T, class D>
HWY_INLINE hn::Vec<D> LoadParameter(D d, const cpu::MapTile& tile) {
  return LoadRepeated<std::conditional_t<kIsHalf<T>, float, T>>(
      d, tile.parameter->bytes);
}

// Elements `stride` bytes apart. The hardware's own gather is slower.
template <class D>
HWY_INLINE hn::Vec<D> Gather(D d, const std::byte* from, int64_t stride) {
  if constexpr (hn::MaxLanes(d) == 1) {
    return hn::LoadU(d, reinterpret_cast<const hn::TFromD<D>*>(from));
  } else {
    const hn::Half<D> half;
    const std::byte* upper = from + hn::MaxLanes(half) * stride;
    return hn::Combine(d, Gather(half, upper, stride),
                       Gather(half, from, stride));
  }
}

// Prefetches what lies `ahead` bytes on from kCount elements at `data`.
template <class T, int64_t kCount>
HWY_INLINE void PrefetchElements(const std::byte* data, int64_t ahead) {
  for (int64_t line = 0; line < kCount * int64_t{sizeof(T)};
       line += cpu::kCacheLine) {
    cpu::Prefetch(data, ahead + line);
  }
}

// One row of one input, read as lanes of D.
template <class T, class D>
class RowReader {
 public:
  using Form = cpu::MapRows::Form;

  HWY_INLINE RowReader(const cpu::MapRows& rows, int64_t row)
      : data_(rows.data + row * rows.row_stride),
        dense_(rows.form == Form::kDense) {
    if (dense_) return;
    repeated_ = kIsHalf<T> && rows.form == Form::kRepeatedWide
                    ? LoadRepeated<hn::TFromD<D>>(D(), data_)
                    : LoadRepeated<T>(D(), data_);
  }

  HWY_INLINE Pair<hn::Vec<D>> LoadTwo(int64_t i, int64_t ahead) const {
    // With a return for each form, GCC passes the pair through the stack.
    hn::Vec<D> first = repeated_;
    hn::Vec<D> second = repeated_;
    if (dense_) {
      PrefetchElements<T, 2 * hn::MaxLanes(D())>(data_ + i * sizeof(T), ahead);
      const auto loaded = LoadPair<T>(D(), data_ + i * sizeof(T));
      first = loaded.first;
      second = loaded.second;
    }
    return {first, second};
  }

  HWY_INLINE hn::Vec<D> LoadOne(int64_t i, int64_t ahead) const {
    if (!dense_) return repeated_;
    cpu::Prefetch(data_ + i * sizeof(T), ahead);
    return LoadLanes<T>(D(), data_ + i * sizeof(T));
  }

  // The spare lanes hold 1, which keeps every op on its fast path.
  HWY_INLINE hn::Vec<D> LoadSome(int64_t i, int64_t count) const {
    if (!dense_) return repeated_;
    return hn::IfThenElse(hn::FirstN(D(), count),
                          LoadSomeLanes<T>(D(), data_ + i * sizeof(T), count),
                          hn::Set(D(), 1));
  }

 private:
  const std::byte* data_;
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

// Computes elements [i, end) of a row without touching any other. It stays out
// of line, or its calls would keep MapTile's vectors out of registers.
template <class T>
HWY_NOINLINE bool MapExactly(const cpu::MapTile& tile, int64_t row, int64_t i,
                             int64_t end) {
  using D = hn::ScalableTag<LaneFor<T>>;
  const RowReader<T, D> a(tile.inputs[0], row);
  const RowReader<T, D> b(tile.inputs[Op::kInputs - 1], row);
  const auto parameter = LoadParameter<T>(D(), tile);
  std::byte* out = tile.out.data + row * tile.out.row_stride;
  auto zeros = hn::MaskFalse(D());
  for (; i < end; i += hn::MaxLanes(D())) {
    const int64_t count = std::min<int64_t>(hn::MaxLanes(D()), end - i);
    StoreSomeLanes<T>(
        Apply<Op>(a.LoadSome(i, count), b.LoadSome(i, count), parameter, zeros),
        out + i * sizeof(T), count);
  }
  return hn::AllFalse(D(), zeros);
}

// Staging gapped inputs would read one at a time, and leave memory idle while
// computing. This keeps every stream in flight.
template <class T>
HWY_NOINLINE bool MapGapped(const cpu::MapTile& given) {
  using D = hn::ScalableTag<T>;
  constexpr int64_t kLanes = hn::MaxLanes(D());
  static_assert(kLanes <= cpu::kMinGappedRow);
  const cpu::MapTile tile = given;  // A copy cannot alias the stores.
  const auto [rows, columns] = tile.extent;
  const auto parameter = LoadParameter<T>(D(), tile);
  auto zeros = hn::MaskFalse(D());
  for (int64_t row = 0; row < rows; ++row) {
    const auto load = [&](const cpu::MapRows& in, int64_t i) HWY_ATTR {
      if (in.form != cpu::MapRows::Form::kGapped) {
        return RowReader<T, D>(in, row).LoadOne(i, tile.prefetch_bytes);
      }
      const int64_t stride = in.column_stride;
      const std::byte* from = in.data + row * in.row_stride + i * stride;
      for (int64_t lane = 0; lane < kLanes; lane += 4) {
        cpu::Prefetch(from, (lane + cpu::kGappedPrefetchElements) * stride);
      }
      return Gather(D(), from, stride);
    };
    std::byte* out = tile.out.data + row * tile.out.row_stride;
    for (int64_t i = 0; i < columns; i += kLanes) {
      i = std::min(i, columns - kLanes);
      StoreLanes<T>(
          Apply<Op>(load(tile.inputs[0], i),
                    load(tile.inputs[Op::kInputs - 1], i), parameter, zeros),
          out + i * sizeof(T));
    }
  }
  return hn::AllFalse(D(), zeros);
}

template <class T>
bool MapTile(const cpu::MapTile& given) {
  if constexpr (sizeof(T) >= cpu::kMinGappedElementBytes) {
    for (int i = 0; i < Op::kInputs; ++i) {
      if (given.inputs[i].form == cpu::MapRows::Form::kGapped) {
        return MapGapped<T>(given);
      }
    }
  }
  using D = hn::ScalableTag<LaneFor<T>>;
  constexpr int64_t kLanes = hn::MaxLanes(D());
  constexpr int64_t kPair = 2 * kLanes;
  const cpu::MapTile tile = given;  // A copy cannot alias the stores.
  const auto [rows, columns] = tile.extent;
  const auto ahead_in = [&](const cpu::MapRows& operand) {
    // A lone row may be part of a longer one, which comes next.
    return cpu::PrefetchDistance(tile.extent.columns * sizeof(T),
                                 tile.extent.rows > 1 ? operand.row_stride : 0,
                                 tile.prefetch_bytes);
  };
  const int64_t a_ahead = ahead_in(tile.inputs[0]);
  const int64_t b_ahead = ahead_in(tile.inputs[Op::kInputs - 1]);
  const int64_t out_ahead = ahead_in(tile.out);
  const auto parameter = LoadParameter<T>(D(), tile);
  auto zeros = hn::MaskFalse(D());
  bool ok = true;

  // Streaming stores must be aligned pairs.
  const auto head_of = [&](int64_t row) -> int64_t {
    if (!tile.streaming) return 0;
    const auto out =
        reinterpret_cast<uintptr_t>(tile.out.data + row * tile.out.row_stride);
    return std::min<int64_t>(-out / sizeof(T) % kPair, tile.extent.columns);
  };
  // A row's last vector is a whole one, that overlaps the one before, unless
  // that would read results or mix the two kinds of store.
  const bool steps_back =
      columns >= kLanes && !tile.streaming && !tile.in_place;

  for (int64_t row = 0; row < rows; ++row) {
    int64_t i = head_of(row);
    if (i != 0) [[unlikely]] {
      ok &= MapExactly<T>(given, row, 0, i);
    }
    const RowReader<T, D> a(tile.inputs[0], row);
    const RowReader<T, D> b(tile.inputs[Op::kInputs - 1], row);
    std::byte* out = tile.out.data + row * tile.out.row_stride;
    for (; i + kPair <= columns; i += kPair) {
      const auto x = a.LoadTwo(i, a_ahead);
      const auto y = b.LoadTwo(i, b_ahead);
      if (!tile.streaming) {
        PrefetchElements<T, kPair>(out + i * sizeof(T), out_ahead);
      }
      StorePair<T>(Pair{Apply<Op>(x.first, y.first, parameter, zeros),
                        Apply<Op>(x.second, y.second, parameter, zeros)},
                   out + i * sizeof(T), tile.streaming);
    }
    for (; steps_back && i < columns; i += kLanes) {
      i = std::min(i, columns - kLanes);
      cpu::Prefetch(out + i * sizeof(T), out_ahead);
      StoreLanes<T>(Apply<Op>(a.LoadOne(i, a_ahead), b.LoadOne(i, b_ahead),
                              parameter, zeros),
                    out + i * sizeof(T));
    }
    if (i < columns) [[unlikely]] {
      ok &= MapExactly<T>(given, row, i, columns);
    }
  }
  return ok && hn::AllFalse(D(), zeros);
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
