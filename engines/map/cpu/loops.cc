// The Highway loops of one op group; see engines/map/op_group.h.
//
// Every op has a step for each type of lane, which the interpreter runs. Its
// tuned dtypes also get a loop that loads, computes and stores in one.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "gemops/engines/map/cpu/engine.h"
#include "gemops/engines/map/cpu/interpreter.h"
#include "gemops/engines/map/op_group.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engines/map/cpu/loops.cc"
#include "hwy/foreach_target.h"

#include "gemops/device/cpu/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gemops::lanes::HWY_NAMESPACE {
namespace {

#include "gemops/engines/map/op_group-inl.h"

// SSE2 gets no tuned loops, since few CPUs lack a newer instruction set.
constexpr bool kTunes = HWY_TARGET != HWY_SSE2;

// Loads elements that are `stride` bytes apart, one at a time, which is faster
// than the gather instruction.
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

// Prefetches the kCount elements that start `ahead` bytes past `data`.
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

 private:
  const std::byte* data_;
  bool dense_;
  hn::Vec<D> repeated_ = hn::Zero(D());
};

// An op's arithmetic on lanes of type L, with its parameters.
template <class Op, class L>
class Arithmetic {
  using D = hn::ScalableTag<L>;
  using V = hn::Vec<D>;

 public:
  HWY_INLINE explicit Arithmetic(const Immediate* parameters) {
    for (int p = 0; p < Op::kRules.parameters; ++p) {
      parameters_[p] = LoadRepeated<L>(D(), parameters[p].bytes);
    }
  }

  template <class... Inputs>
  HWY_INLINE auto operator()(Inputs... inputs) {
    if constexpr (Op::kRules.divides && IntegerLanes<V>) {
      const V each[] = {inputs...};
      const auto zero = Eq(each[1], Splat<V>(0));
      faults_ = Or(faults_, zero);
      return hn::IfThenZeroElse(zero, Op::Call(parameters_, inputs...));
    } else {
      if constexpr (Op::kRules.takes_probabilities) {
        const V each[] = {inputs...};
        faults_ = Or(faults_,
                     Not(And(IsProbability(each[0]), IsProbability(each[1]))));
      }
      return Op::Call(parameters_, inputs...);
    }
  }

  // Whether no integer divisor has been zero, and no probability out of range.
  HWY_INLINE bool ok() const { return hn::AllFalse(D(), faults_); }

 private:
  static HWY_INLINE auto IsProbability(V v) {
    return And(Le(Splat<V>(0), v), Le(v, Splat<V>(1)));
  }

  V parameters_[std::max(Op::kRules.parameters, 1)];
  hn::Mask<D> faults_ = hn::MaskFalse(D());
};

template <class Op, class L, size_t... kIn>
bool Step(std::byte* const* slots, const Immediate* parameters, int64_t count) {
  using D = hn::ScalableTag<L>;
  Arithmetic<Op, L> apply(parameters);
  // The compiler knows that the stores cannot alias these local copies.
  std::byte* const first = slots[0];
  std::byte* const second = slots[Op::kOutputs - 1];
  const std::byte* const inputs[] = {slots[Op::kOutputs + kIn]...};
  for (size_t at = 0; at < count * sizeof(L); at += D().MaxBytes()) {
    const auto result = apply(LoadLanes<L>(D(), inputs[kIn] + at)...);
    if constexpr (Op::kOutputs == 1) {
      StoreLanes<L>(result, first + at);
    } else {
      StoreLanes<L>(result.first, first + at);
      StoreLanes<L>(result.second, second + at);
    }
  }
  return apply.ok();
}

template <class T>
HWY_INLINE auto LoadAnyForm(const cpu::MapRows& in, int64_t row, int64_t i,
                            int64_t ahead) {
  using D = hn::ScalableTag<T>;
  if (in.form != cpu::MapRows::Form::kGapped) {
    return RowReader<T, D>(in, row).LoadOne(i, ahead);
  }
  const int64_t stride = in.column_stride;
  const std::byte* from = in.data + row * in.row_stride + i * stride;
  for (int64_t lane = 0; lane < int64_t{hn::MaxLanes(D())}; lane += 4) {
    cpu::Prefetch(from, (lane + cpu::kGappedPrefetchElements) * stride);
  }
  return Gather(D(), from, stride);
}

// The tuned loop for strided inputs. Staging them would read one input at a
// time, and leave memory idle during the arithmetic. Gathering in the loop
// keeps loads of all inputs in flight.
template <class Op, class T, size_t... kIn>
HWY_NOINLINE bool MapGapped(const cpu::MapTile& tile) {
  constexpr int64_t kLanes = hn::MaxLanes(hn::ScalableTag<T>());
  static_assert(kLanes <= cpu::kMinGappedRow);
  // The compiler knows that the stores cannot alias these local copies.
  const cpu::MapRows result = tile.slots[kResultSlot];
  const cpu::MapRows inputs[] = {tile.slots[kSourceSlot + kIn]...};
  const auto [rows, columns] = tile.extent;
  const int64_t ahead = tile.prefetch_bytes;
  Arithmetic<Op, T> apply(tile.iteration->parameters);
  for (int64_t row = 0; row < rows; ++row) {
    std::byte* out = result.data + row * result.row_stride;
    for (int64_t i = 0; i < columns; i += kLanes) {
      i = std::min(i, columns - kLanes);
      StoreLanes<T>(apply(LoadAnyForm<T>(inputs[kIn], row, i, ahead)...),
                    out + i * sizeof(T));
    }
  }
  return apply.ok();
}

// Only an op that is tuned for all of its dtypes gets the MapGapped loop.
template <class Op>
constexpr bool kGathers =
    (Op::kRules.dtypes.bits & ~Op::kRules.tuned.bits) == 0;

template <class Op, class T, size_t... kIn>
bool MapTile(const cpu::MapTile& tile) {
  // The compiler knows that the stores cannot alias these local copies.
  const cpu::MapRows result = tile.slots[kResultSlot];
  const cpu::MapRows inputs[] = {tile.slots[kSourceSlot + kIn]...};
  if constexpr (kGathers<Op> && sizeof(T) >= cpu::kMinGappedElementBytes) {
    if (((inputs[kIn].form == cpu::MapRows::Form::kGapped) || ...)) {
      return MapGapped<Op, T, kIn...>(tile);
    }
  }
  using D = hn::ScalableTag<LaneFor<T>>;
  constexpr int64_t kLanes = hn::MaxLanes(D());
  constexpr int64_t kPair = 2 * kLanes;
  const auto [rows, columns] = tile.extent;
  const bool streaming = tile.streaming;
  const auto ahead_in = [&](const cpu::MapRows& operand) {
    // A tile's only row may be part of a longer row, so prefetch straight ahead
    // rather than by the row stride.
    return cpu::PrefetchDistance(tile.extent.columns * sizeof(T),
                                 tile.extent.rows > 1 ? operand.row_stride : 0,
                                 tile.prefetch_bytes);
  };
  const int64_t ahead[] = {ahead_in(inputs[kIn])...};
  const int64_t out_ahead = ahead_in(result);
  Arithmetic<Op, LaneFor<T>> apply(tile.iteration->parameters);
  bool ok = true;

  // A row ends with a whole vector that overlaps the one before. That is not
  // possible in place, where it would read results as inputs, nor when
  // streaming, where it would mix ordinary and non-temporal stores.
  const bool steps_back = columns >= kLanes && !streaming && !tile.in_place;

  for (int64_t row = 0; row < rows; ++row) {
    std::byte* out = result.data + row * result.row_stride;
    int64_t i = 0;
    // Non-temporal stores write aligned pairs of vectors, so the interpreter
    // handles the elements before the first such pair.
    if (streaming) {
      i = std::min<int64_t>(
          -reinterpret_cast<uintptr_t>(out) / sizeof(T) % kPair, columns);
      if (i != 0) ok &= cpu::InterpretRow(tile, row, 0, i);
    }
    const RowReader<T, D> in[] = {RowReader<T, D>(inputs[kIn], row)...};
    for (; i + kPair <= columns; i += kPair) {
      const Pair<hn::Vec<D>> x[] = {in[kIn].LoadTwo(i, ahead[kIn])...};
      if (!streaming) {
        PrefetchElements<T, kPair>(out + i * sizeof(T), out_ahead);
      }
      StorePair<T>(Pair{apply(x[kIn].first...), apply(x[kIn].second...)},
                   out + i * sizeof(T), streaming);
    }
    for (; steps_back && i < columns; i += kLanes) {
      i = std::min(i, columns - kLanes);
      cpu::Prefetch(out + i * sizeof(T), out_ahead);
      StoreLanes<T>(apply(in[kIn].LoadOne(i, ahead[kIn])...),
                    out + i * sizeof(T));
    }
    if (i < columns) [[unlikely]] {
      ok &= cpu::InterpretRow(tile, row, i, columns);
    }
  }
  return ok && apply.ok();
}

// For MapLoops::cost. The ops that make floats of ints are roots, logarithms
// and the like.
consteval int CostOf(const MapRules& rules) {
  if (rules.heavy) return 5;
  return rules.looks_up || rules.ints_become_floats || rules.divides ? 2 : 0;
}

template <class Op, size_t... kIn>
consteval cpu::MapLoops LoopsOf(std::index_sequence<kIn...>) {
  static_assert(!Op::kRules.looks_up ||
                (Op::kOutputs == 1 && Op::kInputs <= 2));
  cpu::MapLoops loops = {
      {&cpu::kMapEngine}, {}, {}, kGathers<Op>, Op::kRules.looks_up,
      CostOf(Op::kRules)};
  ForEachDTypeIn<Op::kRules.dtypes>([&]<class T>(T, int index) {
    loops.steps[index] = Step<Op, LaneFor<T>, kIn...>;
    if constexpr (kTunes && Op::kOutputs == 1 && !Op::kRules.heavy &&
                  Op::kRules.tuned.Has(DTypeOf<T>())) {
      loops.tuned[index] = MapTile<Op, T, kIn...>;
    }
  });
  return loops;
}

template <int... kIndex>
constexpr std::array<cpu::MapLoops, OpGroup::kCount> TableOf(
    std::integer_sequence<int, kIndex...>) {
  return {LoopsOf<OpGroup::Functor<kIndex>>(
      std::make_index_sequence<OpGroup::Functor<kIndex>::kInputs>())...};
}

const Compiled* Loops(int index) {
  static constexpr auto kTable = TableOf(OpGroup::EachIndex());
  return &kTable[index];
}

}  // namespace
}  // namespace gemops::lanes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gemops::compiled {

using namespace lanes;  // NOLINT: the targets' namespaces are there.
HWY_EXPORT(Loops);

const Compiled* GEMOPS_ENTRY(int index) {
  return HWY_DYNAMIC_DISPATCH(Loops)(index);
}

}  // namespace gemops::compiled
#endif
