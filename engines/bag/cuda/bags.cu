#include <cstdint>

#include "gemops/device/cuda/bad_index.cuh"
#include "gemops/device/dtype_set.h"
#include "gemops/engines/bag/cuda/kernels.h"
#include "gemops/ops/cuda/packs.cuh"

namespace gemops::bag {
namespace {

using cuda::kThreads;

// A thread's columns, pooled over the entries met so far. They are kPacks packs
// of kWidth, which lie `gap` apart from `column` on.
template <class T, int kWidth, int kPacks, bool kMax>
struct Pool {
  using F = cuda::Register<T>;
  static constexpr int kCount = kWidth * kPacks;
  // The entries that are loaded at once.
  static constexpr int kInFlight = kWidth > 1 ? 4 : 8;

  __device__ __forceinline__ int64_t ColumnOf(int e) const {
    return column + e / kWidth * gap + e % kWidth;
  }

  __device__ __forceinline__ void Meet(const Work& work, int64_t begin,
                                       int64_t end) {
    for (int64_t first = begin; first < end; first += kInFlight) {
      Entry<F> entries[kInFlight];
      cuda::Pack<T, kWidth> packs[kInFlight][kPacks] = {};
      int64_t positions[kInFlight];
      for (int n = 0; n < kInFlight; ++n) {
        positions[n] = min(first + n, end - 1);
      }
      work.FindEntries(positions, entries);
#pragma unroll
      for (int n = 0; n < kInFlight; ++n) {
        if (first + n >= end) entries[n].row = Entry<F>::kSkipped;
      }
#pragma unroll
      for (int n = 0; n < kInFlight; ++n) {
        const std::byte* const row =
            work.table + entries[n].row * work.row_stride * sizeof(T);
#pragma unroll
        for (int p = 0; p < kPacks; ++p) {
          const int64_t at = ColumnOf(p * kWidth);
          if ((entries[n].row >= 0) & (at < work.width)) {
            packs[n][p] = cuda::LoadPack<T, kWidth>(row + at * sizeof(T));
          }
        }
      }
#pragma unroll
      for (int n = 0; n < kInFlight; ++n) {
        is_bad |= entries[n].row == Entry<F>::kOutOfRange;
        if (entries[n].row >= 0) Add(entries[n], packs[n]);
      }
    }
  }

  __device__ __forceinline__ void Add(
      const Entry<F>& entry, const cuda::Pack<T, kWidth> (&packs)[kPacks]) {
#pragma unroll
    for (int e = 0; e < kCount; ++e) {
      const F value = cuda::Decode<F, T>(packs[e / kWidth], e % kWidth);
      if (!kMax) {
        totals[e] = lanes::Fma(value, entry.factor, totals[e]);
      } else if (size == 0 || value > totals[e]) {
        totals[e] = value;
        winners[e] = entry.row;
      }
    }
    ++size;
  }

  int64_t column;
  int64_t gap;
  F totals[kCount] = {};
  int64_t winners[kCount] = {};
  int64_t size = 0;
  bool is_bad = false;
};

// Whether a bag holds all of the entries [first, first + kPiece).
__device__ __forceinline__ bool IsWithinBag(const Work& work, int64_t first) {
  int64_t bag = 0;
  for (int64_t left = work.bags - 1; left > 0; left /= 2) {
    const int64_t half = (left + 1) / 2;
    if (work.End(bag + half - 1) <= first) bag += half;
  }
  return bag != work.skipped_bag && work.End(bag) >= first + kPiece;
}

template <class T, int kWidth, int kPacks, bool kMax>
__global__ void __launch_bounds__(kThreads)
    PoolBags(const __grid_constant__ Arguments args) {
  using F = cuda::Register<T>;
  const Work& work = args.work;
  const int64_t thread = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  const int64_t number = thread / args.threads;  // Of a bag, or of a piece.
  const int64_t lane = thread - number * args.threads;
  F* const sums = reinterpret_cast<F*>(args.piece_sums);
  cuda::AwaitPriorKernel();
  if (number >= (args.sums_pieces ? work.entries / kPiece : work.bags)) return;
  if (args.sums_pieces && !IsWithinBag(work, number * kPiece)) return;

  Pool<T, kWidth, kPacks, kMax> pool = {lane * kWidth, args.threads * kWidth};
  int64_t at = number * kPiece;
  int64_t end = at + kPiece;
  if (!args.sums_pieces) {
    at = work.Begin(number);
    end = number == work.skipped_bag ? at : work.End(number);
    pool.is_bad = !work.HasValidEnd(number);
    for (int64_t i = at + lane; work.owners != nullptr && i < end;
         i += args.threads) {
      work.owners[i] = number;
    }
  }
  const bool has_pieces = !kMax && sums != nullptr && !args.sums_pieces;
  // The entries before the first whole piece, the pieces, and then the rest.
  while (at < end) {
    const int64_t boundary = (at + kPiece - 1) / kPiece * kPiece;
    const int64_t stop =
        has_pieces && boundary + kPiece <= end ? boundary : end;
    pool.Meet(work, at, stop);
#pragma unroll 4
    for (at = stop; at + kPiece <= end; at += kPiece) {
      for (int e = 0; e < pool.kCount; ++e) {
        pool.totals[e] += sums[at / kPiece * work.width +
                               min(pool.ColumnOf(e), work.width - 1)];
      }
      pool.size += args.piece_sizes[at / kPiece];
    }
  }
  if (pool.is_bad) cuda::ReportBadIndex(args.bad_index);

  int64_t* const sizes = args.sums_pieces ? args.piece_sizes : work.sizes;
  if (sizes != nullptr && lane == 0) sizes[number] = pool.size;
#pragma unroll
  for (int e = 0; e < pool.kCount; ++e) {
    if (pool.ColumnOf(e) >= work.width) break;
    const int64_t to = number * work.width + pool.ColumnOf(e);
    if (args.sums_pieces) {
      sums[to] = pool.totals[e];
      continue;
    }
    if (kMax) work.winners[to] = pool.size > 0 ? pool.winners[e] : -1;
    if (work.pooling == Pooling::kMean && pool.size > 1) {
      pool.totals[e] /= static_cast<F>(pool.size);
    }
    if (e % kWidth == kWidth - 1) {
      cuda::StorePack(cuda::Encode<T, kWidth>(pool.totals + e + 1 - kWidth),
                      work.result + (to + 1 - kWidth) * sizeof(T));
    }
  }
}

template <class T, int kWidth, int kPacks>
const void* KernelOf(bool is_max) {
  return reinterpret_cast<const void*>(
      is_max ? PoolBags<T, kWidth, kPacks, true>
             : PoolBags<T, kWidth, kPacks, false>);
}

}  // namespace

const void* BagKernel(DType dtype, Columns columns, bool is_max) {
  const void* kernel = nullptr;
  ForEachDTypeIn<kFloatDTypes>([&]<class T>(T, int) {
    if (DTypeOf<T>() != dtype) return;
    if (columns == Columns::kVector) {
      kernel = KernelOf<T, cuda::kPerVector<T>, 1>(is_max);
    } else {
      kernel = columns == Columns::kSpread
                   ? KernelOf<T, 1, kSpreadColumns>(is_max)
                   : KernelOf<T, 1, 1>(is_max);
    }
  });
  return kernel;
}

}  // namespace gemops::bag
