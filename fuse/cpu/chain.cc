#include "gemops/fuse/cpu/chain.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "gemops/ops/promote.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "fuse/cpu/chain.cc"
#include "hwy/foreach_target.h"

#include "gemops/device/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gemops::lanes::HWY_NAMESPACE {
namespace {

using fuse::ChainStep;
using D = hn::ScalableTag<float>;
using V = hn::Vec<D>;
constexpr int64_t kLanes = hn::MaxLanes(D());

template <class T>
HWY_INLINE V Rounded(V v) {
  if constexpr (std::is_same_v<T, BFloat16>) {
    // This rounds to the nearest even bfloat16 by adding to the bits. A NaN
    // could carry into its sign that way, but every NaN here has a lower half
    // of zeros.
    const hn::RebindToUnsigned<D> du;
    const auto bits = hn::BitCast(du, v);
    const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(du, 1));
    const auto sum = hn::Add(hn::Add(bits, hn::Set(du, 0x7FFF)), odd);
    return hn::BitCast(D(), hn::And(sum, hn::Set(du, 0xFFFF0000)));
  } else {
    return Widen<T>(D(), Narrow<T>(v));
  }
}

// The running value of kPairs pairs of vectors.
template <class T, int kPairs>
class Running {
 public:
  static constexpr int64_t kCount = 2 * kPairs * kLanes;

  // `load(tile, i)` gives a dense tile's i-th pair.
  template <class Load>
  HWY_INLINE Running(const fuse::Chain& chain, int64_t row, Load load) {
    HWY_UNROLL(4)
    for (int i = 0; i < kPairs; ++i) {
      pairs_[i] = load(chain.tiles[chain.first], i);
    }
    for (const ChainStep& step : chain.steps) {
      // Store() rounds the last step's result.
      if (kIsHalf<T> && &step != chain.steps.data()) Round();
      const cpu::Tile& tile = chain.tiles[step.operand];
      if (tile.column_stride != 0) {
        Apply(step.operation, [&](int i) HWY_ATTR { return load(tile, i); });
        continue;
      }
      const std::byte* at = tile.At(row, 0).data;
      const V one = kIsHalf<T> && tile.dtype != DType::kFloat32
                        ? LoadRepeated<T>(D(), at)
                        : LoadRepeated<float>(D(), at);
      Apply(step.operation, [&](int) HWY_ATTR { return Pair<V>{one, one}; });
    }
  }

  HWY_INLINE void Store(std::byte* to, bool streaming) const {
    HWY_UNROLL(4)
    for (int i = 0; i < kPairs; ++i) {
      StorePair<T>(pairs_[i], to + 2 * i * kLanes * sizeof(T), streaming);
    }
  }

 private:
  HWY_INLINE void Round() {
    HWY_UNROLL(4)
    for (int i = 0; i < kPairs; ++i) {
      pairs_[i] = {Rounded<T>(pairs_[i].first), Rounded<T>(pairs_[i].second)};
    }
  }

  template <class Operand>
  HWY_INLINE void Apply(ChainStep::Operation operation, Operand operand) {
    const auto each = [&](auto apply) HWY_ATTR __attribute__((always_inline)) {
      HWY_UNROLL(4)
      for (int i = 0; i < kPairs; ++i) {
        const Pair<V> other = operand(i);
        pairs_[i].first = apply(pairs_[i].first, other.first);
        pairs_[i].second = apply(pairs_[i].second, other.second);
      }
    };
    // clang-format off
    switch (operation) {
      case ChainStep::kAdd:          return each([](V a, V b) HWY_ATTR { return hn::Add(a, b); });
      case ChainStep::kSubtract:     return each([](V a, V b) HWY_ATTR { return hn::Sub(a, b); });
      case ChainStep::kSubtractFrom: return each([](V a, V b) HWY_ATTR { return hn::Sub(b, a); });
      case ChainStep::kMultiply:     return each([](V a, V b) HWY_ATTR { return hn::Mul(a, b); });
      case ChainStep::kDivide:       return each([](V a, V b) HWY_ATTR { return hn::Div(a, b); });
      case ChainStep::kDivideInto:   return each([](V a, V b) HWY_ATTR { return hn::Div(b, a); });
    }
    // clang-format on
  }

  Pair<V> pairs_[kPairs];
};

// The chain's result for the elements from `column` on.
template <class T, int kPairs>
HWY_INLINE Running<T, kPairs> RunAt(const fuse::Chain& chain, int64_t row,
                                    int64_t column) {
  return {chain, row, [&](const cpu::Tile& tile, int i) HWY_ATTR {
            return LoadPair<T>(D(), tile.At(row, 0).data +
                                        (column + 2 * i * kLanes) * sizeof(T));
          }};
}

template <class T, int kPairs>
HWY_INLINE int64_t RunWhole(const fuse::Chain& chain, int64_t row,
                            int64_t column) {
  constexpr int64_t kCount = Running<T, kPairs>::kCount;
  std::byte* const out = chain.tiles[chain.result].At(row, 0).data;
  const bool streaming =
      chain.streaming &&
      reinterpret_cast<uintptr_t>(out) % cpu::kCacheLine == 0;
  for (; column + kCount <= chain.extent.columns; column += kCount) {
    for (const int stream : chain.streams) {
      const std::byte* at = chain.tiles[stream].At(row, column).data;
      for (size_t line = 0; line < kCount * sizeof(T);
           line += cpu::kCacheLine) {
        cpu::Prefetch(at + line, cpu::kMapPrefetchBytes);
      }
    }
    RunAt<T, kPairs>(chain, row, column)
        .Store(out + column * sizeof(T), streaming);
  }
  return column;
}

// The last elements of a row, fewer than a pair of vectors, go through a
// buffer.
template <class T>
HWY_NOINLINE void RunRest(const fuse::Chain& chain, int64_t row,
                          int64_t column) {
  const size_t bytes = (chain.extent.columns - column) * sizeof(T);
  std::byte buffer[2 * kLanes * sizeof(T)] = {};
  const auto load = [&](const cpu::Tile& tile, int) HWY_ATTR {
    std::copy_n(tile.At(row, column).data, bytes, buffer);
    return LoadPair<T>(D(), buffer);
  };
  Running<T, 1>(chain, row, load).Store(buffer, false);
  std::copy_n(buffer, bytes, chain.tiles[chain.result].At(row, column).data);
}

template <class T>
void RunChainOf(const fuse::Chain& chain) {
  const auto [rows, columns] = chain.extent;
  // A ragged row ends with a pair of vectors that overlaps the one before. That
  // pair is computed first, since the result may replace an operand.
  const int64_t last = columns - 2 * kLanes;
  const bool overlaps =
      last > 0 && last % (2 * kLanes) != 0 && !chain.streaming;
  std::byte ending[2 * kLanes * sizeof(T)] = {};
  for (int64_t row = 0; row < rows; ++row) {
    if (overlaps) RunAt<T, 1>(chain, row, last).Store(ending, false);
    const int64_t done =
        RunWhole<T, 1>(chain, row, RunWhole<T, 4>(chain, row, 0));
    if (overlaps) {
      hwy::CopyBytes<sizeof(ending)>(
          ending, chain.tiles[chain.result].At(row, last).data);
    } else if (done < columns) {
      RunRest<T>(chain, row, done);
    }
  }
}

void RunAnyChain(const fuse::Chain& chain) {
  const DType dtype = chain.tiles[chain.result].dtype;
  if (dtype == DType::kFloat32) return RunChainOf<float>(chain);
  dtype == DType::kFloat16 ? RunChainOf<Float16>(chain)
                           : RunChainOf<BFloat16>(chain);
}

}  // namespace
}  // namespace gemops::lanes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gemops {
namespace lanes {
HWY_EXPORT(RunAnyChain);
}  // namespace lanes

void fuse::RunChain(const Chain& chain) {
  using namespace lanes;  // NOLINT: the dispatch table is there.
  HWY_DYNAMIC_DISPATCH(RunAnyChain)(chain);
}

std::optional<fuse::ChainStep::Operation> fuse::ChainStep::Of(
    const Arithmetic& arithmetic, int position) {
  if (Widened(arithmetic.dtype) != DType::kFloat32) return std::nullopt;
  switch (arithmetic.algebra) {
    case Algebra::kAdd:
      return kAdd;
    case Algebra::kSubtract:
      return position == 0 ? kSubtract : kSubtractFrom;
    case Algebra::kMultiply:
      return kMultiply;
    case Algebra::kDivide:
      return position == 0 ? kDivide : kDivideInto;
    default:
      return std::nullopt;
  }
}

}  // namespace gemops
#endif
