#include "gemops/engines/bag/engine.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <ranges>
#include <type_traits>

#include "gemops/ops/cpu/tiler.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engines/bag/cpu/engine.cc"
#include "hwy/foreach_target.h"

#include "gemops/device/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gemops::lanes::HWY_NAMESPACE {
namespace {

using bag::Pooling;

// How many entries ahead a row is prefetched.
constexpr int64_t kEntriesAhead = 16;

// For aarch64, GCC does not see that `earlier` is read only after it is
// written. Clearing it would cost every short bag.
HWY_DIAGNOSTICS(push)
#if HWY_COMPILER_GCC_ACTUAL
HWY_DIAGNOSTICS_OFF(disable : 4701, ignored "-Wmaybe-uninitialized")
#endif

// Pools columns [column, column + count) of one bag, in kVectors vectors of
// which the last ones may overlap, or in part of one if that is 0. Returns the
// bag's size, or -1 for a bad index.
template <class T, bool kMax, int kVectors>
HWY_INLINE int64_t PoolColumns(const bag::Work& work, int64_t number,
                               int64_t column, int64_t count) {
  using F = LaneFor<T>;
  const hn::ScalableTag<F> d;
  const hn::RebindToSigned<decltype(d)> di;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  constexpr int kHeld = std::max(kVectors, 1);
  const auto start = [&](int v) HWY_ATTR {
    return 2 * v < kVectors || kVectors == 0
               ? v * kLanes
               : std::min(v * kLanes, count - kLanes);
  };
  const auto address = [&](int64_t row) HWY_ATTR {
    return reinterpret_cast<const std::byte*>(
        reinterpret_cast<uintptr_t>(work.table) +
        (static_cast<uint64_t>(row) * work.row_stride + column) * sizeof(T));
  };
  hn::Vec<decltype(d)> totals[kHeld];
  // The sums of earlier pieces, once there are any.
  HWY_ALIGN F earlier[kHeld][kLanes];
  // Each winner's number in the bag, which fits a lane where its row might not.
  hn::Vec<decltype(di)> places[kHeld];
  for (int v = 0; v < kHeld; ++v) {
    totals[v] = hn::Zero(d);
    places[v] = hn::Zero(di);
  }
  int64_t size = 0;
  const int64_t begin = work.Begin(number);
  const int64_t end = work.End(number);
  for (int64_t i = begin; i < end; ++i) {
    const int64_t later = std::min(i + kEntriesAhead, work.entries - 1);
    const std::byte* const next = address(
        work.indices[work.order != nullptr ? work.order[later] : later]);
    for (size_t at = 0; at < kHeld * kLanes * sizeof(T);
         at += cpu::kCacheLine) {
      cpu::Prefetch(next, static_cast<int64_t>(at));
    }
    const bag::Entry<F> entry = work.EntryAt<F>(i);
    if (entry.row == entry.kOutOfRange) return -1;
    if (entry.row == entry.kSkipped) continue;
    const std::byte* const from = address(entry.row);
#pragma GCC unroll 8
    for (int v = 0; v < kHeld; ++v) {
      const auto value =
          kVectors > 0
              ? LoadLanes<T>(d, from + start(v) * sizeof(T))
              : Widen<T>(d,
                         hn::LoadN(StoredTag<T, decltype(d)>(),
                                   reinterpret_cast<const StoredAs<T>*>(from),
                                   count));
      if constexpr (kMax) {
        const auto wins =
            size == 0 ? hn::Not(hn::MaskFalse(d)) : hn::Gt(value, totals[v]);
        totals[v] = hn::IfThenElse(wins, value, totals[v]);
        places[v] = hn::IfThenElse(hn::RebindMask(di, wins),
                                   hn::Set(di, i - begin), places[v]);
      } else {
        totals[v] = hn::MulAdd(value, hn::Set(d, entry.factor), totals[v]);
      }
    }
    if (++size % bag::kPiece == 0 && !kMax) {
#pragma GCC unroll 8
      for (int v = 0; v < kHeld; ++v) {
        if (size > bag::kPiece) {
          totals[v] = hn::Add(hn::Load(d, earlier[v]), totals[v]);
        }
        hn::Store(totals[v], d, earlier[v]);
        totals[v] = hn::Zero(d);
      }
    }
  }
  const int64_t first = number * work.width + column;
#pragma GCC unroll 8
  for (int v = 0; v < kHeld; ++v) {
    if (size >= bag::kPiece && !kMax) {
      totals[v] = hn::Add(hn::Load(d, earlier[v]), totals[v]);
    }
    if (work.pooling == Pooling::kMean && size > 1) {
      totals[v] = hn::Div(totals[v], hn::Set(d, static_cast<F>(size)));
    }
    std::byte* const to = work.result + (first + start(v)) * sizeof(T);
    kVectors > 0 ? StoreLanes<T>(totals[v], to)
                 : StoreSomeLanes<T>(totals[v], to, count);
    if constexpr (kMax) {
      const Spilled spilled(places[v]);
      for (int64_t e = 0; e < std::min(kLanes, count); ++e) {
        work.winners[first + start(v) + e] =
            size > 0 ? work.indices[begin + spilled.lane[e]] : -1;
      }
    }
  }
  return size;
}

HWY_DIAGNOSTICS(pop)

// Returns false for a bad index. `work` is a copy, which no store can alias.
template <class T, bool kMax>
bool PoolBags(const bag::Work work, int64_t number, int64_t end) {
  constexpr int64_t kLanes = hn::MaxLanes(hn::ScalableTag<LaneFor<T>>());
  constexpr int kMostVectors = kMax ? 4 : 8;
  const int64_t row_bytes = work.width * sizeof(T);
  for (; number < end; ++number) {
    if (!kMax && work.sizes == nullptr) {
      // Most of a table's gradient is runs of empty bags.
      const int64_t first = number;
      while (number < end && (work.Begin(number) >= work.End(number) ||
                              number == work.skipped_bag)) {
        ++number;
      }
      if (number > first) {
        std::memset(work.result + first * row_bytes, 0,
                    (number - first) * row_bytes);
      }
      if (number == end) break;
    }
    if (work.owners != nullptr) {
      std::fill(work.owners + work.Begin(number),
                work.owners + work.End(number), number);
    }
    int64_t size = 0;
    int64_t column = 0;
    do {
      // A row's last columns may overlap those before, to fill a vector.
      column = std::max<int64_t>(std::min(column, work.width - kLanes), 0);
      const int64_t count =
          std::min(work.width - column, kMostVectors * kLanes);
      if (count > 4 * kLanes) {
        size = PoolColumns<T, kMax, kMostVectors>(work, number, column, count);
      } else if (count > 2 * kLanes) {
        size = PoolColumns<T, kMax, 4>(work, number, column, count);
      } else if (count > kLanes) {
        size = PoolColumns<T, kMax, 2>(work, number, column, count);
      } else if (count == kLanes) {
        size = PoolColumns<T, kMax, 1>(work, number, column, count);
      } else {
        size = PoolColumns<T, kMax, 0>(work, number, column, count);
      }
      if (size < 0) return false;
      column += count;
    } while (column < work.width);
    if (work.sizes != nullptr) work.sizes[number] = size;
  }
  return true;
}

bool Pool(const bag::Work& work, int64_t begin, int64_t end) {
  return VisitDType(work.dtype, [&]<class Given>(Given) {
    using T = std::conditional_t<kIsFloating<Given>, Given, float>;
    return work.pooling == Pooling::kMax ? PoolBags<T, true>
                                         : PoolBags<T, false>;
  })(work, begin, end);
}

}  // namespace
}  // namespace gemops::lanes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gemops {
namespace lanes {
HWY_EXPORT(Pool);
}  // namespace lanes

absl::Status bag::RunOnCpu(const Stream& stream, const Work& work) {
  // Sorted entries have ends that were found from them.
  for (int64_t number = 0; work.order == nullptr && number < work.bags;
       ++number) {
    if (!work.HasValidEnd(number)) return absl::OutOfRangeError("");
  }
  // Threads share rows, read or written, since bags may differ greatly in size.
  const auto first_bag_from = [&](int64_t rows) {
    const auto all = std::views::iota(int64_t{0}, work.bags);
    return std::ranges::partition_point(all,
                                        [&](int64_t number) {
                                          return number + work.Begin(number) <
                                                 rows;
                                        }) -
           all.begin();
  };
  const int64_t rows = work.bags + work.entries;
  const int64_t row_bytes =
      std::max(work.width * SizeOf(work.dtype), cpu::kCacheLine);
  std::atomic<bool> ok = true;
  cpu::ParallelForBytes(
      stream.executor(), rows, static_cast<double>(rows) * row_bytes,
      [&](int64_t begin, int64_t end) {
        using namespace lanes;  // NOLINT: the dispatch table is there.
        if (!HWY_DYNAMIC_DISPATCH(Pool)(work, first_bag_from(begin),
                                        first_bag_from(end))) {
          ok = false;
        }
      });
  return ok ? absl::OkStatus() : absl::OutOfRangeError("");
}

}  // namespace gemops
#endif
