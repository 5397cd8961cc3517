// The sizes that the CPU engines share.

#ifndef GEMOPS_OPS_CPU_TUNING_H_
#define GEMOPS_OPS_CPU_TUNING_H_

#include <cstdint>

namespace gemops::cpu {

// Memory traffic that pays for handing work to another thread: some 10 us.
inline constexpr int64_t kTaskBytes = 128 << 10;

// A static pool starts all its threads for any loop, so work that is worth
// starting them is cut into shares as small as this.
inline constexpr int64_t kLeastShareBytes = 16 << 10;

// Threads that get this many rows each differ little when some get one more.
inline constexpr int64_t kLeastUnitsInPart = 8;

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

// An op that moves this much, and this part of the last cache's size, leaves
// nothing useful there. So it stores past the caches, which saves reading each
// line before writing it.
inline constexpr int64_t kLeastStreamingBytes = 48 << 20;
inline constexpr double kStreamingPartOfCache = 0.8;

// Streaming into part of a line is slow, so a row that starts or ends inside
// one must be this long.
inline constexpr int64_t kStreamingRowBytes = 1 << 10;

// How far ahead to prefetch in the caches, or in each of four streams. The
// hardware's own prefetcher stops at every page, and this carries it over.
inline constexpr int64_t kPrefetchBytes = 256;

// With fewer streams from memory, each must cover more of its latency: those of
// a pointwise op, and the only one of a copy.
inline constexpr int64_t kMapPrefetchBytes = 2048;
inline constexpr int64_t kCopyPrefetchBytes = 8192;
// The same where a pointwise op's elements have gaps between them.
inline constexpr int64_t kGappedPrefetchElements = 256;

// Most cores read a third to a half more from memory through four streams than
// through one. AMD's with AVX-512 read a tenth more through one, prefetched
// this far ahead.
inline constexpr int64_t kOneStreamPrefetchBytes = 4096;
inline bool PrefersOneStream() {
#ifdef __x86_64__
  return __builtin_cpu_is("amd") && __builtin_cpu_supports("avx512f");
#else
  return false;
#endif
}

// The hardware hardly follows rows with gaps between them, so up to this length
// the prefetch looks to the next row, and for short ones this many rows ahead.
inline constexpr int64_t kGappedRowBytes = 8 << 10;
inline constexpr int64_t kShortRowBytes = 512;
inline constexpr int64_t kPrefetchRows = 16;
// A gather looks at least this many rows ahead.
inline constexpr int64_t kGatherPrefetchRows = 4;

// From here on the C library's copy, which avoids reading the destination, is
// faster than ours.
inline constexpr int64_t kLongRunBytes = 2048;

inline constexpr int64_t kCacheLine = 64;

}  // namespace gemops::cpu

#endif  // GEMOPS_OPS_CPU_TUNING_H_
