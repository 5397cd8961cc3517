#include <cstdint>

#include "gemops/device/cuda/bad_index.cuh"
#include "gemops/device/dtype_set.h"
#include "gemops/engines/bag/cuda/kernels.h"
#include "gemops/ops/cuda/packs.cuh"

namespace gemops::bag {
namespace {

using cuda::kThreads;

constexpr int kInFlight = 4;

// One pack of columns, pooled over the entries met so far.
template <class T, int kWidth, bool kMax>
struct Pool {
  using F = cuda::Register<T>;

  __device__ __forceinline__ void Meet(const Work& work, int64_t column,
                                       int64_t begin, int64_t end) {
    for (int64_t first = begin; first < end; first += kInFlight) {
      Entry<F> entries[kInFlight];
      cuda::Pack<T, kWidth> packs[kInFlight] = {};
#pragma unroll
      for (int n = 0; n < kInFlight; ++n) {
        entries[n] = work.EntryAt<F>(min(first + n, end - 1));
        if (first + n >= end) entries[n].row = Entry<F>::kSkipped;
      }
#pragma unroll
      for (int n = 0; n < kInFlight; ++n) {
        if (entries[n].row < 0 || work.width == 0) continue;
        packs[n] = cuda::LoadPack<T, kWidth>(
            work.table +
            (entries[n].row * work.row_stride + column) * sizeof(T));
      }
#pragma unroll
      for (int n = 0; n < kInFlight; ++n) {
        is_bad |= entries[n].row == Entry<F>::kOutOfRange;
        if (entries[n].row >= 0) Add(entries[n], packs[n]);
      }
    }
  }

  __device__ __forceinline__ void Add(const Entry<F>& entry,
                                      const cuda::Pack<T, kWidth>& pack) {
#pragma unroll
    for (int e = 0; e < kWidth; ++e) {
      const F value = cuda::Decode<F, T>(pack, e);
      if (!kMax) {
        totals[e] = lanes::Fma(value, entry.factor, totals[e]);
      } else if (size == 0 || value > totals[e]) {
        totals[e] = value;
        winners[e] = entry.row;
      }
    }
    ++size;
  }

  F totals[kWidth] = {};
  int64_t winners[kWidth] = {};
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

template <class T, int kWidth, bool kMax>
__global__ void __launch_bounds__(kThreads)
    PoolBags(const __grid_constant__ Arguments args) {
  using F = cuda::Register<T>;
  const Work& work = args.work;
  const int64_t thread = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  const int64_t number = thread / args.packs;  // Of a bag, or of a piece.
  const int64_t column = (thread - number * args.packs) * kWidth;
  F* const sums = reinterpret_cast<F*>(args.piece_sums) + column;
  cuda::AwaitPriorKernel();
  if (number >= (args.sums_pieces ? work.entries / kPiece : work.bags)) return;
  if (args.sums_pieces && !IsWithinBag(work, number * kPiece)) return;

  int64_t at = args.sums_pieces ? number * kPiece : work.Begin(number);
  const int64_t end = args.sums_pieces             ? at + kPiece
                      : number == work.skipped_bag ? at
                                                   : work.End(number);
  const bool has_pieces =
      !kMax && args.piece_sums != nullptr && !args.sums_pieces;
  Pool<T, kWidth, kMax> pool;
  // The entries before the first whole piece, the pieces, and then the rest.
  while (at < end) {
    const int64_t boundary = (at + kPiece - 1) / kPiece * kPiece;
    const int64_t stop =
        has_pieces && boundary + kPiece <= end ? boundary : end;
    pool.Meet(work, column, at, stop);
#pragma unroll 4
    for (at = stop; at + kPiece <= end; at += kPiece) {
      for (int e = 0; e < kWidth; ++e) {
        pool.totals[e] += sums[at / kPiece * work.width + e];
      }
      pool.size += args.piece_sizes[at / kPiece];
    }
  }
  if (pool.is_bad) cuda::ReportBadIndex(args.bad_index);

  int64_t* const sizes = args.sums_pieces ? args.piece_sizes : work.sizes;
  if (sizes != nullptr && column == 0) sizes[number] = pool.size;
  if (work.width == 0) return;
  const int64_t first = number * work.width + column;
#pragma unroll
  for (int e = 0; e < kWidth; ++e) {
    if (kMax) {
      work.winners[first + e] = pool.size > 0 ? pool.winners[e] : -1;
    } else if (args.sums_pieces) {
      sums[number * work.width + e] = pool.totals[e];
    } else if (work.pooling == Pooling::kMean && pool.size > 1) {
      pool.totals[e] /= static_cast<F>(pool.size);
    }
  }
  if (args.sums_pieces) return;
  cuda::StorePack(cuda::Encode<T, kWidth>(pool.totals),
                  work.result + first * sizeof(T));
}

}  // namespace

const void* BagKernel(DType dtype, bool has_vectors, bool is_max) {
  void (*kernel)(Arguments) = nullptr;
  ForEachDTypeIn<kFloatDTypes>([&]<class T>(T, int) {
    constexpr int kWidth = cuda::kPerVector<T>;
    if (DTypeOf<T>() != dtype) return;
    kernel =
        has_vectors
            ? (is_max ? PoolBags<T, kWidth, true> : PoolBags<T, kWidth, false>)
            : (is_max ? PoolBags<T, 1, true> : PoolBags<T, 1, false>);
  });
  return reinterpret_cast<const void*>(kernel);
}

}  // namespace gemops::bag
