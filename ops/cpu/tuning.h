// The sizes that the CPU engines share.

#ifndef GEMOPS_OPS_CPU_TUNING_H_
#define GEMOPS_OPS_CPU_TUNING_H_

#include <cstdint>

namespace gemops::cpu {

// Memory traffic that pays for handing work to another thread: some 10 us.
inline constexpr int64_t kTaskBytes = 128 << 10;

// One operand's staging buffer. Three of them fit a 48 KiB L1 cache, and it
// holds a transposed tile of 256-byte rows.
inline constexpr int64_t kStageBytes = 16 << 10;

// Staged tiles that need not be square are this small, so that the prefetchers
// keep running while one is computed.
inline constexpr int64_t kLinearStageBytes = 4 << 10;

// The least side of a transposed tile, in elements.
inline constexpr int64_t kTransposedSide = 64;

// A tile of fewer elements costs more to set up than to run.
inline constexpr int64_t kSmallPlane = 128;

// An op that moves this much leaves nothing useful in the last cache, so it
// stores past the caches, which saves reading each line before writing it.
inline constexpr int64_t kStreamingBytes = 48 << 20;

// Streaming into part of a line is slow, so a row that starts or ends inside
// one must be this long.
inline constexpr int64_t kStreamingRowBytes = 1 << 10;

// How far ahead of each of several streams to prefetch. The hardware's own
// prefetcher stops at every page, and this carries it over. Twice as far gains
// 3% on a Xeon, but loses 10% on an EPYC.
inline constexpr int64_t kPrefetchBytes = 256;

// A copy reads one stream, which must cover the memory's latency alone.
inline constexpr int64_t kCopyPrefetchBytes = 1024;

// The hardware hardly follows rows up to this long with gaps between them, so
// those are prefetched at least this many rows ahead.
inline constexpr int64_t kShortRowBytes = 512;
inline constexpr int64_t kPrefetchRows = 8;

inline constexpr int64_t kCacheLine = 64;

}  // namespace gemops::cpu

#endif  // GEMOPS_OPS_CPU_TUNING_H_
