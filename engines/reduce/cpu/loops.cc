// The Highway loops of one reducer; see ops/kernel.bzl.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "gemops/device/dtype_set.h"
#include "gemops/engines/reduce/cpu/engine.h"
#include "gemops/ops/cpu/workspace.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engines/reduce/cpu/loops.cc"
#include "hwy/foreach_target.h"

#include "gemops/device/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gemops::lanes::HWY_NAMESPACE {
namespace {

#include "gemops/engines/reduce/reducer-inl.h"
#include GEMOPS_ARITHMETIC

// The loops read this many independent streams of memory at once, which hides
// the latency of Merge.
constexpr int kStreams = 4;
// A loop over a single stream is unrolled to this many cache lines. With more
// iterations per row, the branch predictor misses the row's end.
constexpr int kStretchLines = 16;
// Where rows are read in order, those of up to this many bytes are still
// reduced kStreams at a time. Adjacent rows that short share their set-up cost
// and are read as one stream anyway.
constexpr int64_t kGroupedRowBytes = 256;

template <class Op, class T>
class Reduce {
 public:
  static constexpr cpu::ReduceLoops Loops() {
    cpu::ReduceLoops loops = {DTypeOf<Total>(), static_cast<double>(kIdentity),
                              Rows, Columns, Merge};
    if constexpr ((std::is_same_v<T, float> || sizeof(T) == 8) &&
                  std::is_same_v<Lane, T> && !Op::kFindsIndex) {
      loops.invariant_rows = InvariantRows;
      loops.sweep = SweepLanes;
    }
    return loops;
  }

 private:
  using Element = typename Op::template Element<T>;
  using Lane = typename Op::template Lane<T>;
  using Total = typename Op::template Total<T>;
  using Result = Partial<Total, int64_t>;
  using D = hn::ScalableTag<Lane>;
  using V = hn::Vec<D>;
  using StepTag = hn::RebindToSigned<D>;
  using Step = hn::TFromD<StepTag>;

  static constexpr int64_t kLanes = hn::MaxLanes(D());
  // The elements read for each prefetch: a cache line, but at most two vectors.
  static constexpr int64_t kPerLine =
      std::clamp<int64_t>(cpu::kCacheLine / sizeof(T), kLanes, 2 * kLanes);
  static constexpr Lane kIdentity = Op::template kIdentity<Lane>;

  static HWY_INLINE V Load(const std::byte* row, int64_t i) {
    return Op::template Lift<T>(LoadLanes<Element>(D(), row + i * sizeof(T)));
  }

  // Loads elements [i, end), which are fewer than a vector, into the first
  // lanes.
  static HWY_INLINE V LoadSome(const std::byte* row, int64_t i, int64_t end) {
    return Op::template Lift<T>(
        LoadSomeLanes<Element>(D(), row + i * sizeof(T), end - i));
  }

  // As LoadSome, but the elements may be in any lanes, and the other lanes hold
  // the identity.
  static HWY_INLINE V LoadRest(const std::byte* row, int64_t i, int64_t end) {
    const V identity = Splat<V>(kIdentity);
    if (end >= kLanes) {
      return IfThenElse(hn::FirstN(D(), kLanes - (end - i)), identity,
                        Load(row, end - kLanes));
    }
    return IfThenElse(hn::FirstN(D(), end), LoadSome(row, 0, end), identity);
  }

  // Merges kCount elements from `i` on into one vector, and prefetches as many.
  template <int64_t kCount>
  static HWY_INLINE V LoadMerged(const std::byte* row, int64_t i,
                                 int64_t ahead) {
    if constexpr (kCount == kPerLine) cpu::Prefetch(row + i * sizeof(T), ahead);
    if constexpr (kCount == kLanes) {
      return Load(row, i);
    } else {
      const V first = LoadMerged<kCount / 2>(row, i, ahead);
      return Op::Merge(first,
                       LoadMerged<kCount / 2>(row, i + kCount / 2, ahead));
    }
  }

  // Merges a vector's lanes.
  template <size_t kBytes = D().MaxBytes(), class Vector>
  static HWY_INLINE Total Across(Vector v) {
    const hn::DFromV<Vector> d;
    using L = LaneOf<Vector>;
    if constexpr (sizeof(L) == 1 && sizeof(Total) > 1) {
      // Widens first, since the sum of the lanes would overflow 8 bits.
      return Across(hn::SumsOf8(v));
    } else if constexpr (kBytes == sizeof(L)) {
      return static_cast<Total>(hn::GetLane(v));
    } else if constexpr (kBytes > 16) {
      const hn::Half<decltype(d)> half;
      return Across<kBytes / 2>(
          Op::Merge(hn::LowerHalf(half, v), hn::UpperHalf(half, v)));
    } else {
      return Across<kBytes / 2>(
          Op::Merge(v, hn::ShiftRightBytes<kBytes / 2>(d, v)));
    }
  }

  // Returns the first element from `i` on that `best` does not beat. Such an
  // element must exist.
  static HWY_INLINE Result Find(const std::byte* row, int64_t i, int64_t end,
                                Lane best) {
    for (;; i += kLanes) {
      const V v = i + kLanes <= end ? Load(row, i) : LoadSome(row, i, end);
      const intptr_t lane =
          hn::FindFirstTrue(D(), hn::Not(Op::Beats(Splat<V>(best), v)));
      if (lane < 0) continue;
      // Reloads the element, since it may be a zero of the other sign than
      // `best`.
      const hn::CappedTag<Lane, 1> one;
      return {
          hn::GetLane(LoadLanes<Element>(one, row + (i + lane) * sizeof(T))),
          i + lane};
    }
  }

  // Reduces kRuns runs of `length` elements, each to its own result. To find an
  // index, it records only the block with the best value, and searches that
  // block afterwards.
  template <int kRuns>
  static HWY_NOINLINE std::array<Result, kRuns> Runs(
      std::array<const std::byte*, kRuns> runs, int64_t length, int64_t ahead) {
    constexpr int64_t kBlock = cpu::kMaxSteps * kLanes;
    constexpr int64_t kStretch = kStretchLines * kPerLine;
    std::array<Result, kRuns> results;
    results.fill({static_cast<Total>(kIdentity), 0});
    for (int64_t block = 0; block < length; block += kBlock) {
      const int64_t end = std::min(block + kBlock, length);
      V lanes[kRuns];
      for (V& v : lanes) v = Splat<V>(kIdentity);
      int64_t i = block;
      for (; kRuns == 1 && i + kStretch <= end; i += kStretch) {
        lanes[0] = Op::Merge(lanes[0], LoadMerged<kStretch>(runs[0], i, ahead));
      }
      for (; i + kPerLine <= end; i += kPerLine) {
        for (int r = 0; r < kRuns; ++r) {
          lanes[r] =
              Op::Merge(lanes[r], LoadMerged<kPerLine>(runs[r], i, ahead));
        }
      }
      for (; kPerLine > kLanes && i + kLanes <= end; i += kLanes) {
        for (int r = 0; r < kRuns; ++r) {
          lanes[r] = Op::Merge(lanes[r], Load(runs[r], i));
        }
      }
#pragma GCC unroll 4
      for (int r = 0; r < kRuns; ++r) {
        if (i < end) lanes[r] = Op::Merge(lanes[r], LoadRest(runs[r], i, end));
        const Result found = {Across(lanes[r]), block};
        results[r] = block == 0 ? found : MergePartials<Op>(results[r], found);
      }
    }
    if constexpr (Op::kFindsIndex) {
      for (int r = 0; r < kRuns; ++r) {
        results[r] = Find(runs[r], results[r].index, length, results[r].value);
      }
    }
    return results;
  }

  // Reduces one row as kStreams equal parts, read together, and a remainder.
  static Result SplitRow(const std::byte* row, int64_t length) {
    const int64_t part = length / (kStreams * kLanes) * kLanes;
    const auto at = [&](int64_t i) { return row + i * part * sizeof(T); };
    Result result = {static_cast<Total>(kIdentity), 0};
    const auto add = [&](Result found, int64_t i) {
      result = MergePartials<Op>(result, {found.value, found.index + i * part});
    };
    if (part > 0) {
      const auto parts = Runs<kStreams>({at(0), at(1), at(2), at(3)}, part,
                                        cpu::kPrefetchBytes);
      for (int r = 0; r < kStreams; ++r) add(parts[r], r);
    }
    if (const int64_t rest = length - kStreams * part; rest > 0) {
      add(Runs<1>({at(4)}, rest, cpu::kPrefetchBytes)[0], kStreams);
    }
    return result;
  }

  static HWY_INLINE Result Get(cpu::Accumulators from, int64_t i) {
    return {reinterpret_cast<const Total*>(from.totals)[i],
            Op::kFindsIndex ? from.indices[i] : 0};
  }

  static HWY_INLINE void Put(Result result, bool fresh, cpu::Accumulators into,
                             int64_t i) {
    if (!fresh) result = MergePartials<Op>(Get(into, i), result);
    reinterpret_cast<Total*>(into.totals)[i] = result.value;
    if constexpr (Op::kFindsIndex) into.indices[i] = result.index;
  }

  static HWY_INLINE const std::byte* RowOf(const cpu::ReduceTile& tile,
                                           int64_t row) {
    return tile.data + row * tile.row_stride;
  }

  static HWY_INLINE void PutRow(Result result, const cpu::ReduceTile& tile,
                                cpu::Accumulators into, int64_t row) {
    result.index = tile.first_index + result.index * tile.index_step;
    Put(result, tile.fresh, into, row);
  }

  // Reduces kStreams rows together: `row`, `row + apart` and so on.
  static HWY_INLINE void FourRows(const cpu::ReduceTile& tile,
                                  cpu::Accumulators into, int64_t row,
                                  int64_t apart, int64_t ahead) {
    const auto nth = [&](int r) { return RowOf(tile, row + r * apart); };
    const auto results = Runs<kStreams>({nth(0), nth(1), nth(2), nth(3)},
                                        tile.extent.columns, ahead);
    for (int r = 0; r < kStreams; ++r) {
      PutRow(results[r], tile, into, row + r * apart);
    }
  }

  // A row that is grouped is too short for the unrolled loop of Runs<1>, so it
  // is reduced in the same order in a group and alone.
  static HWY_INLINE void RowsInOrder(const cpu::ReduceTile& tile,
                                     cpu::Accumulators into, int64_t ahead) {
    constexpr int64_t kGroupedLength = kGroupedRowBytes / sizeof(T);
    static_assert(!(std::is_same_v<T, float> || std::is_same_v<T, double>) ||
                  !std::is_same_v<Lane, T> ||
                  kGroupedLength < kStretchLines * kPerLine);
    const auto [rows, length] = tile.extent;
    int64_t row = 0;
    for (; length <= kGroupedLength && row + kStreams <= rows;
         row += kStreams) {
      FourRows(tile, into, row, 1, ahead);
    }
    for (; row < rows; ++row) {
      PutRow(Runs<1>({RowOf(tile, row)}, length, ahead)[0], tile, into, row);
    }
  }

  static void Rows(const cpu::ReduceTile& tile, cpu::Accumulators into) {
    const auto [rows, length] = tile.extent;
    const int64_t row_bytes = length * sizeof(T);
    if (cpu::PrefersOneStream() &&
        (rows == 1 || tile.row_stride == row_bytes)) {
      return RowsInOrder(tile, into, cpu::kOneStreamPrefetchBytes);
    }
    const int64_t apart = rows / kStreams;
    for (int64_t row = 0; row < apart; ++row) {
      FourRows(tile, into, row, apart, cpu::kPrefetchBytes);
    }
    for (int64_t row = kStreams * apart; row < rows; ++row) {
      PutRow(SplitRow(RowOf(tile, row), length), tile, into, row);
    }
  }

  // The fused kernel prefetches for itself.
  static void InvariantRows(const cpu::ReduceTile& tile,
                            cpu::Accumulators into) {
    RowsInOrder(tile, into, /*ahead=*/0);
  }

  // For each column, its accumulator and the row that its best value came from.
  struct Strip {
    alignas(cpu::kCacheLine) Lane lanes[cpu::kMaxStrip];
    HWY_ALIGN Step steps[Op::kFindsIndex ? cpu::kMaxStrip : 1];
  };

  // Merges kRows rows into a strip's arrays: `row`, `row + apart` and so on.
  template <int kRows>
  static HWY_INLINE void Sweep(const cpu::ReduceTile& tile, int64_t row,
                               int64_t apart, Lane* HWY_RESTRICT lanes,
                               Step* HWY_RESTRICT best_steps) {
    static_assert(kRows == 1 || kRows == 4);
    const std::byte* data = tile.data + row * tile.row_stride;
    const int64_t stride = apart * tile.row_stride;
    const int64_t columns = tile.extent.columns;
    const auto merge = [&](int64_t i, auto load) HWY_ATTR {
      V best = hn::Load(D(), lanes + i);
      if constexpr (Op::kFindsIndex) {
        auto steps = hn::Load(StepTag(), best_steps + i);
        for (int r = 0; r < kRows; ++r) {
          const V v = load(data + r * stride);
          const auto wins = Op::Beats(v, best);
          best = IfThenElse(wins, v, best);
          steps =
              IfThenElse(hn::RebindMask(StepTag(), wins),
                         hn::Set(StepTag(), static_cast<Step>(row + r)), steps);
        }
        hn::Store(steps, StepTag(), best_steps + i);
      } else {
        const auto two = [&](int r) HWY_ATTR {
          return Op::Merge(load(data + r * stride),
                           load(data + (r + 1) * stride));
        };
        best = Op::Merge(best,
                         kRows == 1 ? load(data) : Op::Merge(two(0), two(2)));
      }
      hn::Store(best, D(), lanes + i);
    };
    int64_t i = 0;
    // Near a row's end, prefetch from the row that its stream reads next.
    const int64_t row_bytes = columns * sizeof(T);
    const int64_t ahead = std::min(cpu::kPrefetchBytes, row_bytes);
    const int64_t gap = (apart == 1 ? kRows : 1) * tile.row_stride - row_bytes;
    for (; i + kLanes <= columns; i += kLanes) {
      if (i * sizeof(T) % cpu::kCacheLine == 0) {
        int64_t wanted = i * sizeof(T) + ahead;
        if (wanted >= row_bytes) wanted += gap;
        for (int r = 0; r < kRows; ++r) {
          cpu::Prefetch(data + r * stride, wanted);
        }
      }
      merge(i, [&](const std::byte* from) HWY_ATTR { return Load(from, i); });
    }
    if (i == columns) return;
    merge(i, [&](const std::byte* from)
                 HWY_ATTR { return LoadSome(from, i, columns); });
  }

  // Taking the kStreams rows of a sweep far apart gives each stream a long
  // sequential read. But finding the first index needs the rows in order.
  static HWY_INLINE void SweepAll(const cpu::ReduceTile& tile, Lane* lanes,
                                  Step* best_steps) {
    const int64_t sweeps = tile.extent.rows / kStreams;
    for (int64_t i = 0; i < sweeps; ++i) {
      Sweep<kStreams>(tile, Op::kFindsIndex ? i * kStreams : i,
                      Op::kFindsIndex ? 1 : sweeps, lanes, best_steps);
    }
    for (int64_t row = sweeps * kStreams; row < tile.extent.rows; ++row) {
      Sweep<1>(tile, row, 1, lanes, best_steps);
    }
  }

  static void SweepLanes(const cpu::ReduceTile& tile, void* lanes) {
    SweepAll(cpu::ReduceTile(tile), static_cast<Lane*>(lanes), nullptr);
  }

  static void Columns(const cpu::ReduceTile& given, cpu::Accumulators into) {
    const cpu::ReduceTile tile = given;  // A copy cannot alias the stores.
    const int64_t columns = tile.extent.columns;
    const cpu::Borrowed<Strip> borrowed;
    Strip& HWY_RESTRICT strip = *borrowed;
    for (int64_t i = 0; i < columns; i += kLanes) {
      hn::Store(Splat<V>(kIdentity), D(), strip.lanes + i);
      if constexpr (Op::kFindsIndex) {
        hn::Store(hn::Zero(StepTag()), StepTag(), strip.steps + i);
      }
    }
    SweepAll(tile, strip.lanes, strip.steps);
    for (int64_t i = 0; i < columns; ++i) {
      const int64_t step = Op::kFindsIndex ? strip.steps[i] : 0;
      Put({static_cast<Total>(strip.lanes[i]),
           tile.first_index + step * tile.index_step},
          tile.fresh, into, i);
    }
  }

  static void Merge(cpu::Accumulators from, cpu::Accumulators into,
                    int64_t count) {
    for (int64_t i = 0; i < count; ++i) Put(Get(from, i), false, into, i);
  }
};

const Compiled* Loops() {
  using Op = GEMOPS_FUNCTOR;
  static constexpr cpu::ReduceKernel kKernel = [] {
    cpu::ReduceKernel kernel = {{&cpu::kReduceEngine}, {}};
    ForEachDTypeIn<Op::kDTypes>([&]<class T>(T, int index) {
      kernel.by_dtype[index] = Reduce<Op, T>::Loops();
    });
    return kernel;
  }();
  return &kKernel;
}

}  // namespace
}  // namespace gemops::lanes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gemops::compiled {

using namespace lanes;  // NOLINT: the targets' namespaces are there.
HWY_EXPORT(Loops);

const Compiled* GEMOPS_ENTRY(int) { return HWY_DYNAMIC_DISPATCH(Loops)(); }

}  // namespace gemops::compiled
#endif
