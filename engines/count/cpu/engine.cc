#include "gemops/engines/count/engine.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>
#include <type_traits>
#include <vector>

#include "gemops/device/dtype_set.h"
#include "gemops/engines/count/cpu/flags.h"
#include "gemops/ops/cpu/tiler.h"
#include "gemops/ops/cpu/workspace.h"

namespace gemops::count {
namespace {

Mask TileOf(const Mask& mask, int64_t tile) {
  return {mask.flags + tile * kTile, std::min(kTile, mask.size - tile * kTile)};
}

// Calls `visit` with the ints as an array of their own type.
template <class Visitor>
void VisitInts(const Ints& ints, Visitor visit) {
  ForEachDTypeIn<kIntDTypes>([&]<class T>(T, int) {
    if (DTypeOf<T>() == ints.dtype) {
      visit(reinterpret_cast<const T*>(ints.data));
    }
  });
}

absl::Status Run(Executor& executor, const TileCounts& work) {
  cpu::ParallelForBytes(
      executor, work.mask.tiles(), static_cast<double>(work.mask.size),
      [&](int64_t tile, int64_t end) {
        for (; tile < end; ++tile) {
          work.counts[tile] = CountFlags(TileOf(work.mask, tile));
        }
      });
  return absl::OkStatus();
}

// A tile's true elements: `count` positions after `origin`, which are paired
// with the packed array's from `first` on.
struct Found {
  const int32_t* positions;
  int64_t count;
  int64_t origin;
  int64_t first;
};

template <class T>
void Move(const Compaction& work, const Found found) {
  const std::byte* const from = work.from;
  std::byte* const to = work.to;
  const auto copy = [=](int64_t target, int64_t source) {
    std::memcpy(to + target * sizeof(T), from + source * sizeof(T), sizeof(T));
  };
  if (work.kind == Compaction::Kind::kPack) {
#pragma GCC unroll 4
    for (int64_t j = 0; j < found.count; ++j) {
      copy(found.first + j, found.origin + found.positions[j]);
    }
  } else {
#pragma GCC unroll 4
    for (int64_t j = 0; j < found.count; ++j) {
      copy(found.origin + found.positions[j], found.first + j);
    }
  }
}

// Divides only for the first element that it meets in each row of the mask.
void Locate(const Compaction& work, const Found found) {
  const int last = work.rank - 1;
  const auto width = static_cast<int64_t>(work.sizes[last]);
  const int64_t row_stride = work.row_stride;
  const int64_t column_stride = work.column_stride;
  auto* const out = reinterpret_cast<int64_t*>(work.to);
  for (int64_t j = 0; j < found.count;) {
    work.StoreCoordinates(found.origin + found.positions[j], found.first + j);
    int64_t* const leader = out + (found.first + j) * row_stride;
    const int64_t start = found.positions[j] - leader[last * column_stride];
    int64_t count = 1;
    for (;
         j + count < found.count && found.positions[j + count] - start < width;
         ++count) {
      leader[count * row_stride + last * column_stride] =
          found.positions[j + count] - start;
    }
    for (int dim = 0; dim < last; ++dim) {
      int64_t* const column = leader + dim * column_stride;
      const int64_t coordinate = *column;
      for (int64_t k = 1; k < count; ++k) column[k * row_stride] = coordinate;
    }
    j += count;
  }
}

absl::Status Run(Executor& executor, const Compaction& work) {
  const int64_t tiles = work.mask.tiles();
  if (work.ends[tiles - 1] > work.capacity) return absl::OutOfRangeError("");
  auto* place = Locate;
  ForEachDTypeIn<kBitDTypes>([&]<class T>(T, int) {
    if (work.kind != Compaction::Kind::kCoordinates &&
        sizeof(T) == work.element_bytes) {
      place = Move<T>;
    }
  });
  struct alignas(cpu::kCacheLine) List {
    Positions positions;
  };
  // Moving an element alone takes as long as streaming some 16 bytes.
  const double bytes = 2.0 * work.mask.size + 16.0 * work.ends[tiles - 1];
  cpu::ParallelForBytes(executor, tiles, bytes, [&](int64_t tile, int64_t end) {
    const cpu::Borrowed<List> list;
    for (; tile < end; ++tile) {
      const int64_t first = tile > 0 ? work.ends[tile - 1] : 0;
      if (first == work.ends[tile]) continue;
      // Another thread may have changed the mask since it was counted.
      const int64_t count =
          std::min(ListFlags(TileOf(work.mask, tile), list->positions),
                   work.ends[tile] - first);
      place(work, {list->positions, count, tile * kTile, first});
    }
  });
  return absl::OkStatus();
}

template <class T>
void Expand(const Expansion work, int64_t at, int64_t end) {
  // Writing this many whatever a run's length avoids a branch on short runs.
  constexpr int64_t kAtOnce = 8;
  T* const out = reinterpret_cast<T*>(work.out);
  int64_t run =
      std::upper_bound(work.ends, work.ends + work.count, at) - work.ends;
  for (; at < end; ++run) {
    const int64_t stop = run < work.count ? std::min(work.ends[run], end) : end;
    if (stop + kAtOnce > end) {
      std::fill(out + at, out + stop, static_cast<T>(run));
    } else {
      do {
        std::fill_n(out + at, kAtOnce, static_cast<T>(run));
        at += kAtOnce;
      } while (at < stop);
    }
    at = stop;
  }
}

absl::Status Run(Executor& executor, const Expansion& work) {
  std::atomic<bool> is_valid = true;
  cpu::ParallelForBytes(executor, work.count, 8.0 * work.count,
                        [&](int64_t i, int64_t end) {
                          bool all = true;
                          for (; i < end; ++i) all &= work.IsValid(i);
                          if (!all) is_valid = false;
                        });
  if (!is_valid) return absl::OutOfRangeError("");
  cpu::ParallelForBytes(
      executor, work.size, 8.0 * work.size + 16.0 * work.count,
      [&](int64_t begin, int64_t end) {
        (work.dtype == DType::kInt32 ? Expand<int32_t>
                                     : Expand<int64_t>)(work, begin, end);
      });
  return absl::OkStatus();
}

absl::Status Run(Executor& executor, const Greatest& work) {
  std::mutex mutex;
  VisitInts(work.input, [&]<class T>(const T* values) {
    cpu::ParallelForBytes(executor, work.input.size, 8.0 * work.input.size,
                          [&](int64_t i, int64_t end) {
                            std::make_unsigned_t<T> most = 0;
                            for (; i < end; ++i) {
                              most = std::max<decltype(most)>(most, values[i]);
                            }
                            const std::lock_guard lock(mutex);
                            *work.greatest = std::max<uint64_t>(
                                *work.greatest, int64_t{static_cast<T>(most)});
                          });
  });
  return absl::OkStatus();
}

// Counts are exact in any order, so threads count apart and then add up, if
// there are many elements for each bin.
template <class T>
void CountBins(Executor& executor, const Histogram& work, const T* values) {
  auto* const bins = reinterpret_cast<int64_t*>(work.bins);
  const int64_t size = work.input.size;
  const int64_t piece = std::max<int64_t>(8 * work.bin_count, 1 << 15);
  if (size < 2 * piece) {
    for (int64_t i = 0; i < size; ++i) ++bins[values[i]];
    return;
  }
  std::mutex mutex;
  executor.ParallelFor(cpu::CeilDiv(size, piece),
                       [&](int64_t begin, int64_t end) {
                         std::vector<int64_t> own(work.bin_count);
                         const int64_t stop = std::min(end * piece, size);
                         for (int64_t i = begin * piece; i < stop; ++i) {
                           ++own[values[i]];
                         }
                         const std::lock_guard lock(mutex);
                         for (int64_t bin = 0; bin < work.bin_count; ++bin) {
                           bins[bin] += own[bin];
                         }
                       });
}

// In the elements' order, which gives PyTorch's bits.
template <class F, class T>
void SumBins(const Histogram work, const T* values) {
  auto* const bins = reinterpret_cast<F*>(work.bins);
  const auto* const weights = reinterpret_cast<const F*>(work.weights);
  for (int64_t i = 0; i < work.input.size; ++i) bins[values[i]] += weights[i];
}

absl::Status Run(Executor& executor, const Histogram& work) {
  VisitInts(work.input, [&](const auto* values) {
    if (work.weights == nullptr) return CountBins(executor, work, values);
    work.dtype == DType::kFloat32 ? SumBins<float>(work, values)
                                  : SumBins<double>(work, values);
  });
  return absl::OkStatus();
}

}  // namespace

absl::Status RunOnCpu(const Stream& stream, const Work& work) {
  return std::visit(
      [&](const auto& own) { return Run(stream.executor(), own); }, work);
}

}  // namespace gemops::count
