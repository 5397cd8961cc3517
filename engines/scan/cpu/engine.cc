// Scans on the CPU. They convert a tile at a time to float64 or int64, in a
// buffer that stays in cache. A "matrix" is the [length, inner] elements at one
// outer position.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "gemops/engines/scan/engine.h"
#include "gemops/ops/cpu/tiler.h"

namespace gemops::scan {
namespace {

using cpu::CeilDiv;

constexpr int64_t kTileElements = 512;
// With fewer strips of columns than this over all matrices, each matrix is also
// cut into pieces for the threads to share. That needs an extra pass to find
// the pieces' totals.
constexpr int64_t kEnoughItems = 8;
constexpr int64_t kPieceElements = 1 << 16;
// The width of a strip when there are few columns. Narrower strips give threads
// more items without that extra pass.
constexpr int64_t kNarrowStrip = 256;
// The same where arithmetic takes far longer than memory does.
constexpr int64_t kNarrowSlowStrip = 16;
// How many tiles ahead the input is prefetched.
constexpr int64_t kTilesAhead = 2;
// Rows of up to this many columns are too short for a loop along each.
constexpr int64_t kFewColumns = 6;

// Float sums are accumulated in groups, which start at positions that are
// multiples of these sizes. Along a row, that shortens the chain of dependent
// additions. Down columns, it reduces the rounding error.
constexpr int64_t kRowGroup = 4;
constexpr int64_t kColumnGroup = 64;

// Rows [begin, end) of columns [column, column + width). Rows are numbered
// through all the matrices, end to end.
struct Span {
  int64_t begin;
  int64_t end;
  int64_t column;
  int64_t width;
};

template <class L, class S>
class Walker {
 public:
  using State = typename S::State;

  Walker(const Scan& scan, bool streams)
      : scan_(scan), scanner_(ScannerOf<S>(scan.scanner)), streams_(streams) {}

  // Prepares for a span that starts inside a matrix, given each column's state
  // before it. A float sum starts from 0, and `before` is added to each result
  // afterwards. A piece's last result then equals the next piece's base
  // exactly, so a sum of non-negative terms never decreases at a boundary
  // between pieces.
  void Resume(const State* before, int64_t width) {
    if constexpr (kHasGroups) {
      std::copy_n(before, width, bases_);
      std::fill_n(states_, width, scanner_.Identity());
      has_bases_ = true;
    } else {
      std::copy_n(before, width, states_);
    }
  }

  // Each column's state at the end of the last span.
  const State* states() const { return states_; }

  void Run(Span span, bool stores) {
    if constexpr (kHasGroups) {
      if (scan_.inner == 1 && scan_.dtype == DType::kFloat32) {
        return stores ? SumRows<true>(span) : SumRows<false>(span);
      }
    }
    if constexpr (!kHasGroups && !std::is_same_v<S, LogSumExp<L>>) {
      using Narrow = std::conditional_t<lanes::kIsFloating<L>, float, int32_t>;
      if (scan_.inner == 1 && SizeOf(scan_.dtype) >= 4) {
        return scan_.dtype == DTypeOf<L>() ? ScanRows<L>(span, stores)
                                           : ScanRows<Narrow>(span, stores);
      }
    }
    const int64_t height = kTileElements / span.width;
    int64_t position = span.begin % scan_.length;
    std::ranges::fill(groups_, 0);
    for (int64_t row = span.begin, rows = 0; row < span.end; row += rows) {
      rows = std::min(height, span.end - row);
      // A tile must not end inside a group: where tiles start depends on the
      // threads, and the results must not.
      if (scan_.inner == 1) {
        rows -= (position + rows) % scan_.length % kRowGroup;
      }
      cpu::Extent extent = {rows, span.width};
      if (span.width == scan_.inner) extent = {1, extent.Count()};
      const auto tile_of = [&](const void* data, DType dtype) {
        return cpu::Tile::Dense(const_cast<void*>(data), dtype, scan_.inner)
            .At(row, span.column);
      };
      const cpu::Tile in = tile_of(scan_.in, scan_.dtype);
      const auto values =
          cpu::Tile::Dense(values_, DTypeOf<L>(), extent.columns);
      cpu::CopyTile(in, values, extent);
      Prefetch(in, extent, kTilesAhead * height * in.row_stride);
      scan_.inner == 1 ? Along(rows, position)
                       : Down(rows, span.width, position);
      position = (position + rows) % scan_.length;
      if (!stores) continue;
      if (has_bases_) AddBases(rows, span.width);
      Store(values, tile_of(scan_.values, scan_.dtype), extent);
      if constexpr (FindsIndex<S>) {
        Store(cpu::Tile::Dense(indices_, DType::kInt64, extent.columns),
              tile_of(scan_.indices, DType::kInt64), extent);
      }
    }
    CloseGroups(span.width);
  }

 private:
  static constexpr bool kHasGroups = std::is_same_v<S, Sum<double>>;

  static void Prefetch(const cpu::Tile& tile, cpu::Extent extent,
                       int64_t ahead) {
    for (int64_t row = 0; row < extent.rows; ++row) {
      for (int64_t at = 0; at < extent.columns * tile.column_stride;
           at += cpu::kCacheLine) {
        cpu::Prefetch(tile.At(row, 0).data, ahead + at);
      }
    }
  }

  void Store(const cpu::Tile& from, const cpu::Tile& to, cpu::Extent extent) {
    cpu::CopyTile(from, to, extent, streams_ && to.SuitsStreaming(extent));
  }

  void StoreResult(int64_t i, State state) {
    values_[i] = scanner_.Value(state);
    if constexpr (FindsIndex<S>) indices_[i] = state.index;
  }

  // Computes the same sums as Along() for float32, but without staging a tile,
  // so that loads overlap the arithmetic.
  template <bool kStores>
  void SumRows(Span span) {
    const auto* in = reinterpret_cast<const float*>(scan_.in);
    auto* out = reinterpret_cast<float*>(scan_.values);
    int64_t position = span.begin % scan_.length;
    const L base = has_bases_ ? bases_[0] : 0;
    State state = states_[0];
    for (int64_t i = span.begin; i < span.end; position = 0) {
      if (position == 0) state = scanner_.Identity();
      const int64_t end = std::min(span.end, i + scan_.length - position);
      for (; i + kRowGroup <= end; i += kRowGroup) {
        L sums[kRowGroup];
        for (int j = 0; j < kRowGroup; ++j) sums[j] = in[i + j];
        for (int j = 1; j < kRowGroup; ++j) sums[j] += sums[j - 1];
        for (int j = 0; kStores && j < kRowGroup; ++j) {
          out[i + j] = static_cast<float>(base + (state + sums[j]));
        }
        state += sums[kRowGroup - 1];
        cpu::Prefetch(scan_.in,
                      (i + kTilesAhead * kTileElements) * sizeof(float));
      }
      for (; i < end; ++i) {
        state += in[i];
        if (kStores) out[i] = static_cast<float>(base + state);
      }
    }
    states_[0] = state;
  }

  // Likewise for the scanners that take one element at a time.
  template <class T>
  void ScanRows(Span span, bool stores) {
    const S scanner = scanner_;
    const int64_t length = scan_.length;
    const T* const in = reinterpret_cast<const T*>(scan_.in);
    T* const out = reinterpret_cast<T*>(scan_.values);
    int64_t* const indices = scan_.indices;
    int64_t position = span.begin % length;
    State state = states_[0];
    for (int64_t i = span.begin; i < span.end; position = 0) {
      const int64_t end = std::min(span.end, i + length - position);
      const int64_t origin = i - position;
      const auto take = [&](int64_t at) {
        return scanner.Lift(in[at], at - origin);
      };
      const auto store = [&](int64_t at) {
        out[at] = static_cast<T>(scanner.Value(state));
        if constexpr (FindsIndex<S>) indices[at] = state.index;
      };
      state =
          scanner.Merge(position == 0 ? scanner.Identity() : state, take(i));
      if (!stores) {
        while (++i < end) state = Extend(scanner, state, take(i));
        continue;
      }
      store(i);
#pragma GCC unroll 4
      for (++i; i < end; ++i) {
        state = Extend(scanner, state, take(i));
        store(i);
      }
    }
    states_[0] = state;
  }

  // Merge(), for two runs that are not empty. A running extreme seldom changes,
  // so a branch is quicker than a chain of selections.
  static State Extend(const S& scanner, State run, State next) {
    if constexpr (FindsIndex<S>) {
      if (scanner.is_least ? next.value > run.value : next.value < run.value) {
        [[likely]] { return run; }
      }
    }
    return scanner.Merge(run, next);
  }

  void Along(int64_t count, int64_t position) {
    const S scanner = scanner_;
    State state = states_[0];
    for (int64_t i = 0; i < count; position = 0) {
      if (position == 0) state = scanner.Identity();
      const int64_t end = std::min(count, i + scan_.length - position);
      const int64_t shift = position - i;
      if constexpr (kHasGroups) {
        for (; i + kRowGroup <= end; i += kRowGroup) {
          const L before = state;
          L group = values_[i];
          values_[i] = before + group;
          for (int j = 1; j < kRowGroup; ++j) {
            group += values_[i + j];
            values_[i + j] = state = before + group;
          }
        }
      }
      for (; i < end; ++i) {
        state = scanner.Merge(state, scanner.Lift(values_[i], i + shift));
        StoreResult(i, state);
      }
    }
    states_[0] = state;
  }

  // The same as Down(), one column at a time, which keeps its state in
  // registers.
  void DownEach(int64_t rows, int64_t width, int64_t first_position) {
    const S scanner = scanner_;
    const int64_t length = scan_.length;
    for (int64_t c = 0; c < width; ++c) {
      State state = states_[c];
      L group = groups_[kHasGroups ? c : 0];
      int64_t position = first_position;
      for (int64_t i = c; i < rows * width; i += width) {
        if (position % kColumnGroup == 0) [[unlikely]] {
          if constexpr (kHasGroups) state += std::exchange(group, 0);
          if (position == 0) state = scanner.Identity();
        }
        if constexpr (kHasGroups) {
          values_[i] = state + (group += values_[i]);
        } else {
          state = scanner.Merge(state, scanner.Lift(values_[i], position));
          StoreResult(i, state);
        }
        if (++position == length) position = 0;
      }
      states_[c] = state;
      if constexpr (kHasGroups) groups_[c] = group;
    }
  }

  void Down(int64_t rows, int64_t width, int64_t position) {
    if (width <= kFewColumns) return DownEach(rows, width, position);
    const S scanner = scanner_;
    const int64_t length = scan_.length;
    for (int64_t row = 0; row < rows; ++row) {
      if (position % kColumnGroup == 0) CloseGroups(width);
      if (position == 0) std::fill_n(states_, width, scanner.Identity());
      for (int64_t c = 0, i = row * width; c < width; ++c, ++i) {
        if constexpr (kHasGroups) {
          values_[i] = states_[c] + (groups_[c] += values_[i]);
        } else {
          states_[c] =
              scanner.Merge(states_[c], scanner.Lift(values_[i], position));
          StoreResult(i, states_[c]);
        }
      }
      if (++position == length) position = 0;
    }
  }

  void AddBases(int64_t rows, int64_t width) {
    if constexpr (kHasGroups) {
      for (int64_t c = 0; width <= kFewColumns && c < width; ++c) {
        const L base = bases_[c];
        for (int64_t i = c; i < rows * width; i += width) values_[i] += base;
      }
      for (L* row = values_; width > kFewColumns && rows-- > 0; row += width) {
        for (int64_t c = 0; c < width; ++c) row[c] += bases_[c];
      }
    }
  }

  void CloseGroups(int64_t width) {
    if constexpr (kHasGroups) {
      for (int64_t c = 0; c < width; ++c) {
        states_[c] += std::exchange(groups_[c], 0);
      }
    }
  }

  const Scan scan_;
  const S scanner_;
  const bool streams_;
  alignas(cpu::kCacheLine) L values_[kTileElements];
  int64_t indices_[FindsIndex<S> ? kTileElements : 1];
  State states_[kTileElements];
  L groups_[kHasGroups ? kTileElements : 1];
  L bases_[kHasGroups ? kTileElements : 1];
  bool has_bases_ = false;
};

template <class L, template <class> class ScannerTemplate>
void RunAs(Executor& executor, const Scan& scan) {
  using S = ScannerTemplate<L>;
  using State = typename S::State;
  // Pieces cost a second pass, which two threads only just make up for. They
  // change a float sum's bits, so there the threads must not decide.
  const int threads = executor.StaticThreadCount();
  const bool is_exact = FindsIndex<S> || !lanes::kIsFloating<L>;
  const bool has_pieces = !std::is_same_v<S, Product<double>> &&
                          !(is_exact && threads > 0 && threads <= 2);
  constexpr bool kIsSlow = std::is_same_v<S, LogSumExp<L>>;
  int64_t widest = kTileElements;
  if (scan.outer * scan.inner < 2 * kEnoughItems * kTileElements) {
    widest = kIsSlow ? kNarrowSlowStrip : kNarrowStrip;
  }
  const int64_t width = std::min(scan.inner, widest);
  const int64_t strips = CeilDiv(scan.inner, width);
  const int64_t piece = has_pieces && scan.outer * strips < kEnoughItems
                            ? std::min(kPieceElements / width, scan.length)
                            : scan.length;
  const int64_t pieces = CeilDiv(scan.length, piece);
  const auto elements =
      static_cast<double>(scan.outer * scan.length * scan.inner);
  const double bytes = elements * (2 * SizeOf(scan.dtype) +
                                   (FindsIndex<S> ? sizeof(int64_t) : 0));
  const bool streams = bytes >= cpu::StreamingBytes() && scan.in != scan.values;
  // An element takes a nanosecond, or with an exponential and a logarithm 20.
  const double work = elements * (kIsSlow ? 600 : 30);

  // Work items are indexed as [strip][matrix][piece]. If there are several
  // pieces, this holds `width` states for each item.
  std::vector<State> states(pieces > 1 ? strips * scan.outer * pieces * width
                                       : 0);
  const auto pass = [&](bool stores) {
    const auto run = [&](int64_t begin, int64_t end) {
      const auto walker = std::make_unique<Walker<L, S>>(scan, streams);
      for (int64_t item = begin; item < end;) {
        const int64_t matrix = item / pieces % scan.outer;
        const int64_t column = item / pieces / scan.outer * width;
        const int64_t first = item % pieces * piece;
        // Matrices that are not cut into pieces are scanned several at a time,
        // as one span.
        const int64_t count =
            pieces > 1 ? 1 : std::min(end - item, scan.outer - matrix);
        const Span span = {matrix * scan.length + first,
                           (matrix + count - 1) * scan.length +
                               std::min(first + piece, scan.length),
                           column, std::min(width, scan.inner - column)};
        State* own = pieces > 1 ? &states[item * width] : nullptr;
        if (own) walker->Resume(own, span.width);
        walker->Run(span, stores);
        if (own) std::copy_n(walker->states(), span.width, own);
        item += count;
      }
      if (streams) cpu::FinishStreaming();
    };
    cpu::ParallelForBytes(executor, strips * scan.outer * pieces, work, run);
  };

  if (pieces > 1) {
    const S scanner = ScannerOf<S>(scan.scanner);
    std::ranges::fill(states, scanner.Identity());
    pass(/*stores=*/false);
    for (int64_t lane = 0; lane < strips * scan.outer * width; ++lane) {
      State before = scanner.Identity();
      for (int64_t p = 0; p < pieces; ++p) {
        State& own = states[(lane / width * pieces + p) * width + lane % width];
        const State after = scanner.Merge(before, own);
        own = std::exchange(before, after);
      }
    }
  }
  pass(/*stores=*/true);
}

template <class L>
void RunWith(Executor& executor, const Scan& scan) {
  if (scan.scanner == Scanner::kSum) return RunAs<L, Sum>(executor, scan);
  if (scan.scanner == Scanner::kProduct) {
    return RunAs<L, Product>(executor, scan);
  }
  if (scan.scanner == Scanner::kLogSumExp) {
    return RunAs<double, LogSumExp>(executor, scan);
  }
  RunAs<L, Extreme>(executor, scan);
}

}  // namespace

absl::Status RunOnCpu(const Stream& stream, const Scan& scan) {
  (IsFloating(scan.dtype) ? RunWith<double>
                          : RunWith<int64_t>)(stream.executor(), scan);
  return absl::OkStatus();
}

}  // namespace gemops::scan
