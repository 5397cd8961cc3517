#include "gemops/ops/cpu/tile.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "gemops/device/lanes.h"
#include "gemops/ops/cpu/interleave.h"
#include "hwy/cache_control.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/tile.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace gemops::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
T* As(std::byte* bytes) {
  return reinterpret_cast<T*>(bytes);
}
template <class T>
const T* As(const std::byte* bytes) {
  return reinterpret_cast<const T*>(bytes);
}

// Moves kBytes at a time, the last of them overlapping the ones before.
template <int64_t kBytes = HWY_MAX_BYTES>
HWY_INLINE void MoveRun(const std::byte* from, std::byte* to, int64_t bytes) {
  const hn::CappedTag<uint8_t, kBytes> d;
  constexpr int64_t kStep = hn::MaxLanes(d);
  if (bytes >= kStep) {
    for (int64_t i = 0;; i += kStep) {
      const int64_t at = std::min(i, bytes - kStep);
      hn::StoreU(hn::LoadU(d, As<uint8_t>(from + at)), d, As<uint8_t>(to + at));
      if (at == bytes - kStep) return;
    }
  }
  if constexpr (kStep > 1) MoveRun<kStep / 2>(from, to, bytes);
}

// `bytes` covers at least the rest of `to`'s cache line.
HWY_INLINE void StreamRun(const std::byte* from, std::byte* to, int64_t bytes) {
  const hn::ScalableTag<uint8_t> d;
  const int64_t head = -reinterpret_cast<intptr_t>(to) & (kCacheLine - 1);
  const int64_t tail = bytes - (bytes - head) % kCacheLine;
  if (head != 0) MoveRun(from, to, head);
  for (int64_t i = head; i < tail; i += hn::MaxLanes(d)) {
    hn::Stream(hn::LoadU(d, As<uint8_t>(from + i)), d, As<uint8_t>(to + i));
  }
  if (tail != bytes) MoveRun(from + tail, to + tail, bytes - tail);
}

// Rows of up to a cache line: two moves each, of the widest size that fits.
template <int64_t kBytes = kCacheLine>
void MoveShortRows(Tile from, Tile to, int64_t rows, int64_t bytes) {
  if constexpr (kBytes > 1) {
    if (bytes < kBytes) return MoveShortRows<kBytes / 2>(from, to, rows, bytes);
  }
  const int64_t ahead =
      PrefetchDistance(bytes, from.row_stride, kCopyPrefetchBytes);
  const auto move = [&](auto... at) HWY_ATTR {
#pragma GCC unroll 2
    for (int64_t row = 0; row < rows; ++row) {
      const std::byte* in = from.At(row, 0).data;
      Prefetch(in, ahead);
      if (kBytes > 16) Prefetch(in + bytes - 1, ahead);
      (std::memcpy(to.At(row, 0).data + at, in + at, kBytes), ...);
    }
  };
  bytes == kBytes ? move(0) : move(0, bytes - kBytes);
}

// A run of at least a cache line. Stores leave in order, so that without a
// prefetch each waits for its line in turn.
HWY_INLINE void MoveLines(const std::byte* from, int64_t from_ahead,
                          std::byte* to, int64_t to_ahead, int64_t bytes) {
  const auto move = [&](int64_t at) HWY_ATTR {
    Prefetch(from + at, from_ahead);
    Prefetch(to + at, to_ahead);
    MoveRun(from + at, to + at, kCacheLine);
  };
  // Between the ends, stores fill whole lines.
  int64_t at = -reinterpret_cast<intptr_t>(to) & (kCacheLine - 1);
  if (at != 0) move(0);
  for (; at < bytes - kCacheLine; at += kCacheLine) move(at);
  move(bytes - kCacheLine);
}

void MoveRows(Tile from, Tile to, Extent extent, bool streaming) {
  const int64_t bytes = extent.columns * to.column_stride;
  if (!streaming && bytes <= kCacheLine) {
    return MoveShortRows(from, to, extent.rows, bytes);
  }
  const int64_t ahead =
      PrefetchDistance(bytes, from.row_stride, kCopyPrefetchBytes);
  const int64_t to_ahead = PrefetchDistance(bytes, to.row_stride);
  for (int64_t row = 0; row < extent.rows; ++row) {
    const std::byte* in = from.At(row, 0).data;
    std::byte* out = to.At(row, 0).data;
    if (streaming) {
      for (int64_t i = 0; bytes <= kShortRowBytes && i < bytes;
           i += kCacheLine) {
        Prefetch(in, ahead + i);
      }
      StreamRun(in, out, bytes);
    } else if (bytes >= kLongRunBytes) {
      std::memcpy(out, in, bytes);
    } else {
      MoveLines(in, ahead, out, to_ahead, bytes);
    }
  }
}

// Fills a dense `to` with one row, doubling what is there at each step.
void RepeatRow(Tile from, Tile to, Extent extent) {
  const int64_t bytes = extent.rows * to.row_stride;
  std::memcpy(to.data, from.data, to.row_stride);
  for (int64_t done = to.row_stride; done < bytes; done *= 2) {
    std::memcpy(to.data + done, to.data, std::min(done, bytes - done));
  }
}

// Gathers a word at a time, since stores are scarcer than loads.
template <class T>
HWY_INLINE int64_t GatherWords(const std::byte* in, int64_t stride,
                               std::byte* out, int64_t count, int64_t ahead) {
  constexpr int64_t kStep = 8;
  constexpr int kPerWord = sizeof(uint64_t) / sizeof(T);
  int64_t i = 0;
  for (; i + kStep <= count; i += kStep, in += kStep * stride) {
    Prefetch(in, ahead);
    Prefetch(in, ahead + kStep / 2 * stride);
    for (int first = 0; first < kStep; first += kPerWord) {
      uint64_t word = 0;
      for (int e = 0; e < kPerWord; ++e) {
        word |= uint64_t{*reinterpret_cast<const T*>(in + (first + e) * stride)}
                << (8 * sizeof(T) * e);
      }
      std::memcpy(out + (i + first) * sizeof(T), &word, sizeof(word));
    }
  }
  return i;
}

// Further along a row lies another tile, which may not be read for a long time.
int64_t GatherPrefetchDistance(const Tile& from, Extent extent) {
  const int64_t span = extent.columns * from.column_stride;
  if (extent.rows == 1 || span >= from.row_stride || span > kGappedRowBytes) {
    return PrefetchDistance(SizeOf(from.dtype), from.column_stride,
                            kCopyPrefetchBytes);
  }
  return PrefetchDistance(
      span, from.row_stride,
      std::max(kCopyPrefetchBytes, kGatherPrefetchRows * from.row_stride));
}

template <class T>
void MoveEach(Tile from, Tile to, Extent extent) {
  if (extent.columns < 8 && extent.rows > extent.columns) {
    return MoveEach<T>(from.Transposed(), to.Transposed(),
                       {extent.columns, extent.rows});
  }
  const int64_t ahead = GatherPrefetchDistance(from, extent);
  for (int64_t row = 0; row < extent.rows; ++row) {
    const std::byte* in = from.At(row, 0).data;
    std::byte* out = to.At(row, 0).data;
    const int64_t gathered =
        to.HasDenseRows()
            ? GatherWords<T>(in, from.column_stride, out, extent.columns, ahead)
            : 0;
#pragma GCC unroll 4
    for (int64_t i = gathered; i < extent.columns; ++i) {
      std::memcpy(out + i * to.column_stride, in + i * from.column_stride,
                  sizeof(T));
    }
  }
}

// Turns kWays dense rows into as many interleaved ones, or back: the channels
// of an image, say. Returns how many elements of each it has moved.
template <class T, int kWays, bool kSplits>
int64_t Weave(WovenRows rows, std::byte* woven, int64_t count) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    T* together = As<T>(woven) + i * kWays;
    const auto row = [&](int r) { return As<T>(rows[r]) + i; };
    hn::Vec<decltype(d)> v[kWays];
    for (int r = 0; r < kWays; ++r) {
      Prefetch(reinterpret_cast<std::byte*>(kSplits ? together + r * kLanes
                                                    : row(r)),
               kCopyPrefetchBytes);
      if (!kSplits) v[r] = hn::LoadU(d, row(r));
    }
    if constexpr (kSplits && kWays == 2) {
      hn::LoadInterleaved2(d, together, v[0], v[1]);
    }
    if constexpr (kSplits && kWays == 3) {
      hn::LoadInterleaved3(d, together, v[0], v[1], v[2]);
    }
    if constexpr (!kSplits && kWays == 2) {
      hn::StoreInterleaved2(v[0], v[1], d, together);
    }
    if constexpr (!kSplits && kWays == 3) {
      hn::StoreInterleaved3(v[0], v[1], v[2], d, together);
    }
    for (int r = 0; kSplits && r < kWays; ++r) hn::StoreU(v[r], d, row(r));
  }
  return i;
}

// Each row of `to`, at least 16 bytes long, repeats one element.
template <class T, size_t kBytes = HWY_MAX_BYTES>
void FillRows(Tile from, Tile to, Extent extent) {
  const hn::CappedTag<T, kBytes / sizeof(T)> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  if constexpr (kBytes > 16) {
    if (extent.columns < kLanes) return FillRows<T, 16>(from, to, extent);
  }
  const int64_t bytes = extent.columns * sizeof(T);
  for (int64_t row = 0; row < extent.rows; ++row) {
    T value;
    std::memcpy(&value, from.At(row, 0).data, sizeof(T));
    T* out = As<T>(to.At(row, 0).data);
    if (bytes >= kLongRunBytes && (sizeof(T) == 1 || value == 0)) {
      std::memset(out, static_cast<uint8_t>(value), bytes);
      continue;
    }
    for (int64_t i = 0; i < extent.columns - kLanes; i += kLanes) {
      hn::StoreU(hn::Set(d, value), d, out + i);
    }
    hn::StoreU(hn::Set(d, value), d, out + extent.columns - kLanes);
  }
}

// The rows of `to` are dense, and those of `from` dense backward. Each has at
// least one vector.
template <class T>
void ReverseRows(Tile from, Tile to, Extent extent) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  for (int64_t row = 0; row < extent.rows; ++row) {
    for (int64_t i = 0; i < extent.columns; i += kLanes) {
      i = std::min(i, extent.columns - kLanes);
      const std::byte* in = from.At(row, i + kLanes - 1).data;
      Prefetch(in, -kCopyPrefetchBytes);
      hn::StoreU(hn::Reverse(d, hn::LoadU(d, As<T>(in))), d,
                 As<T>(to.At(row, i).data));
    }
  }
}

// A vector of 16-byte blocks that lie `stride` apart.
template <class D>
HWY_INLINE hn::Vec<D> LoadBlocks(D d, const std::byte* from, int64_t stride) {
  if constexpr (D().MaxBytes() == 16) {
    return hn::LoadU(d, As<hn::TFromD<D>>(from));
  } else {
    const hn::Half<D> half;
    return hn::Combine(
        d, LoadBlocks(half, from + half.MaxBlocks() * stride, stride),
        LoadBlocks(half, from, stride));
  }
}

// `from` has dense columns and `to` dense rows, each at least 16 bytes long.
// Each block of a vector turns a square of its own, and those at the far edges
// overlap their neighbours.
template <class T, size_t kBytes = HWY_MAX_BYTES>
void Transpose(Tile from, Tile to, Extent extent, bool streaming) {
  const hn::CappedTag<T, kBytes / sizeof(T)> d;
  constexpr int kLanes = hn::MaxLanes(d);
  constexpr int kSide = 16 / sizeof(T);
  if constexpr (kLanes > kSide) {
    if (extent.columns < kLanes) {
      return Transpose<T, 16>(from, to, extent, false);
    }
  }
  // Stores go down the rows, so each that streams must fill a cache line.
  const int64_t edges = reinterpret_cast<intptr_t>(to.data) | to.row_stride |
                        extent.columns * to.column_stride;
  const bool streams =
      streaming && kLanes * sizeof(T) == kCacheLine && edges % kCacheLine == 0;
  const int64_t ahead = std::max(
      kCopyPrefetchBytes, std::max(2 * kSide, kLanes) * from.column_stride);
  for (int64_t c = 0; c < extent.columns; c += kLanes) {
    const int64_t column = std::min(c, extent.columns - kLanes);
    // Each column is a short stream of its own; fetch those of a later square.
    for (int i = 0; i < kLanes; ++i) {
      for (int64_t r = 0; r < extent.rows; r += kCacheLine / sizeof(T)) {
        Prefetch(from.At(r, column + i).data, ahead);
      }
    }
    for (int64_t r = 0; r < extent.rows; r += kSide) {
      const int64_t row = std::min(r, extent.rows - kSide);
      hn::Vec<decltype(d)> v[kSide];
      for (int i = 0; i < kSide; ++i) {
        v[i] = LoadBlocks(d, from.At(row, column + i).data,
                          kSide * from.column_stride);
      }
      // log2(kSide) perfect shuffles transpose a square.
#pragma GCC unroll 4
      for (int round = 1; round < kSide; round *= 2) {
        hn::Vec<decltype(d)> shuffled[kSide];
        for (int i = 0; i < kSide / 2; ++i) {
          shuffled[2 * i] = hn::InterleaveLower(d, v[i], v[i + kSide / 2]);
          shuffled[2 * i + 1] = hn::InterleaveUpper(d, v[i], v[i + kSide / 2]);
        }
        for (int i = 0; i < kSide; ++i) v[i] = shuffled[i];
      }
      for (int i = 0; i < kSide; ++i) {
        T* out = As<T>(to.At(row + i, column).data);
        streams ? hn::Stream(v[i], d, out) : hn::StoreU(v[i], d, out);
      }
    }
  }
}

// Moves the bulk of a transposition that has two or three elements on one side,
// and leaves the rest in its arguments.
template <class T, int kWays>
void WeaveIfNarrow(Tile& from, Tile& to, Extent& extent) {
  const auto first_rows = [](const Tile& tile) {
    return WovenRows{tile.data, tile.At(1, 0).data, tile.At(kWays - 1, 0).data};
  };
  int64_t rows = 0;
  int64_t columns = 0;
  if (extent.rows == kWays && from.column_stride == kWays * sizeof(T)) {
    columns = Weave<T, kWays, true>(first_rows(to), from.data, extent.columns);
  } else if (extent.columns == kWays && to.row_stride == kWays * sizeof(T)) {
    rows = Weave<T, kWays, false>(first_rows(from.Transposed()), to.data,
                                  extent.rows);
  }
  extent = {extent.rows - rows, extent.columns - columns};
  from = from.At(rows, columns);
  to = to.At(rows, columns);
}

template <class T>
void MoveStrided(Tile from, Tile to, Extent extent, bool streaming) {
  constexpr int64_t kLanes = 16 / sizeof(T);
  if (to.HasDenseRows() && from.column_stride == 0 &&
      extent.columns >= kLanes) {
    return FillRows<T>(from, to, extent);
  }
  if (to.HasDenseRows() && from.column_stride == -to.column_stride &&
      extent.columns * sizeof(T) >= HWY_MAX_BYTES) {
    return ReverseRows<T>(from, to, extent);
  }
  if (to.HasDenseRows() && from.row_stride == sizeof(T)) {
    if (std::min(extent.rows, extent.columns) >= kLanes) {
      return Transpose<T>(from, to, extent, streaming);
    }
    WeaveIfNarrow<T, 2>(from, to, extent);
    WeaveIfNarrow<T, 3>(from, to, extent);
  }
  MoveEach<T>(from, to, extent);
}

void MoveTile(const Tile& from, const Tile& to, Extent extent, bool streaming) {
  if (from.HasDenseRows() && to.HasDenseRows() && extent.columns > 1) {
    if (from.row_stride == 0 && extent.rows > 1 && to.IsDense(extent) &&
        !streaming) {
      return RepeatRow(from, to, extent);
    }
    return MoveRows(from, to, extent, streaming && to.SuitsStreaming(extent));
  }
  VisitDType(to.dtype, []<class T>(T) {
    return MoveStrided<lanes::BitsOf<T>>;
  })(from, to, extent, streaming);
}

void MoveCachedRows(const Tile& from, const Tile& to, Extent extent) {
  const int64_t bytes = extent.columns * to.column_stride;
  if (bytes < kCacheLine) return MoveShortRows(from, to, extent.rows, bytes);
  const int64_t from_stride = from.row_stride;
  const int64_t to_stride = to.row_stride;
  const int64_t to_ahead = bytes <= kShortRowBytes ? to_stride : kPrefetchBytes;
  const std::byte* in = from.data;
  std::byte* out = to.data;
  for (int64_t row = 0; row < extent.rows; ++row) {
    MoveLines(in + row * from_stride, kPrefetchBytes, out + row * to_stride,
              to_ahead, bytes);
  }
}

int64_t WeaveRows(WovenRows rows, int ways, const Tile& to, int64_t count) {
  return VisitDType(to.dtype, [&]<class T>(T) {
    using Bits = lanes::BitsOf<T>;
    return ways == 2 ? Weave<Bits, 2, false> : Weave<Bits, 3, false>;
  })(rows, to.data, count);
}

}  // namespace
}  // namespace gemops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gemops::cpu {
namespace {

HWY_EXPORT(MoveCachedRows);
HWY_EXPORT(MoveTile);
HWY_EXPORT(WeaveRows);

// Gathers, converts and scatters a piece of at most kLinearStageBytes.
HWY_NOINLINE void CastPiece(Tile from, const Tile& to, Extent extent,
                            bool streaming) {
  alignas(kCacheLine) std::byte gathered[kLinearStageBytes];
  alignas(kCacheLine) std::byte converted[kLinearStageBytes];
  if (!from.IsDense(extent)) {
    const Tile dense = Tile::Dense(gathered, from.dtype, extent.columns);
    CopyTile(from, dense, extent);
    from = dense;
  }
  const bool direct = to.IsDense(extent) && !streaming;
  Cast(from.data, from.dtype, direct ? to.data : converted, to.dtype,
       extent.rows * extent.columns);
  if (direct) return;
  CopyTile(Tile::Dense(converted, to.dtype, extent.columns), to, extent,
           streaming);
}

}  // namespace

void CopyTile(const Tile& from, const Tile& to, Extent extent, bool streaming) {
  if (from.IsDense(extent) && to.IsDense(extent)) {
    extent = {1, extent.rows * extent.columns};
  }
  if (from.dtype == to.dtype) {
    return HWY_DYNAMIC_DISPATCH(MoveTile)(from, to, extent, streaming);
  }
  // Rows long enough to pay for a call each need no staging.
  if (from.HasDenseRows() && to.HasDenseRows() && !streaming &&
      (extent.rows == 1 || extent.columns >= kSmallPlane)) {
    for (int64_t row = 0; row < extent.rows; ++row) {
      Cast(from.At(row, 0).data, from.dtype, to.At(row, 0).data, to.dtype,
           extent.columns);
    }
    return;
  }
  const int64_t capacity =
      kLinearStageBytes / std::max(SizeOf(from.dtype), SizeOf(to.dtype));
  const bool transposed =
      std::abs(from.row_stride) < std::abs(from.column_stride);
  const int64_t columns = std::min(
      extent.columns,
      transposed ? capacity / std::min<int64_t>(extent.rows, 16) : capacity);
  const int64_t rows = capacity / columns;
  for (int64_t r = 0; r < extent.rows; r += rows) {
    for (int64_t c = 0; c < extent.columns; c += columns) {
      CastPiece(from.At(r, c), to.At(r, c),
                {std::min(rows, extent.rows - r),
                 std::min(columns, extent.columns - c)},
                streaming);
    }
  }
}

void CopyCachedRows(const Tile& from, const Tile& to, Extent extent) {
  const int64_t bytes = extent.columns * to.column_stride;
  if (bytes < kLongRunBytes) {
    return HWY_DYNAMIC_DISPATCH(MoveCachedRows)(from, to, extent);
  }
  for (int64_t row = 0; row < extent.rows; ++row) {
    std::memcpy(to.At(row, 0).data, from.At(row, 0).data, bytes);
  }
}

int64_t Interleave(WovenRows columns, int ways, const Tile& to, int64_t rows) {
  return HWY_DYNAMIC_DISPATCH(WeaveRows)(columns, ways, to, rows);
}

void FinishStreaming() { hwy::FlushStream(); }

}  // namespace gemops::cpu
#endif
