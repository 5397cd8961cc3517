// Scans down columns. A group of threads spans the width of a strip, and the
// groups of a block take a few rows each, one below another.

#include <algorithm>
#include <cstdint>

#include "gemops/engines/scan/cuda/states.cuh"

namespace gemops::scan {
namespace {

using cuda::kThreads;
using cuda::kWarp;

constexpr int kRows = 8;

// A state for each column of a pack.
template <class S>
struct alignas(cuda::kVectorBytes) States {
  using State = typename S::State;
  static constexpr int kWidth = cuda::kVectorBytes / sizeof(State);

  static __device__ States Identity(const S& scanner) {
    States all;
    for (State& each : all.of) each = scanner.Identity();
    return all;
  }

  __device__ States Then(const S& scanner, const States& later) const {
    States all;
    for (int e = 0; e < kWidth; ++e) {
      all.of[e] = scanner.Merge(of[e], later.of[e]);
    }
    return all;
  }

  State of[kWidth];
};

// An exclusive scan over the block's thread groups. Given this group's total in
// `own`, returns `carry` merged with the totals of the groups above it, and
// then merges all the totals into `carry`. `turn` picks one of two shared
// buffers, and must alternate between calls.
template <class S>
__device__ __forceinline__ States<S> ShareTotals(const S& scanner,
                                                 States<S> own, int group_shift,
                                                 int turn, States<S>& carry) {
  __shared__ States<S> of_bands[2][kThreads];
  const uint32_t group_size = 1U << group_shift;
  const uint32_t lane = threadIdx.x % kWarp;
  for (uint32_t apart = group_size; apart < kWarp; apart *= 2) {
    const States<S> above = cuda::Shuffle(own, lane - apart);
    if (lane >= apart) own = above.Then(scanner, own);
  }
  const States<S> above = cuda::Shuffle(own, lane - group_size);

  // A band is a warp or a thread group, whichever is larger.
  const int band_bits = max(group_shift, 5);
  const uint32_t band = threadIdx.x >> band_bits;
  States<S>* const totals = of_bands[turn] + threadIdx.x % group_size;
  if (lane + group_size >= kWarp) totals[band * group_size] = own;
  __syncthreads();
  States<S> before = carry;
  for (uint32_t each = 0; each < kThreads >> band_bits; ++each) {
    if (each == band) before = carry;
    carry = carry.Then(scanner, totals[each * group_size]);
  }
  return lane >= group_size ? before.Then(scanner, above) : before;
}

template <class T, class S>
__global__ void __launch_bounds__(kThreads)
    ScanColumns(const __grid_constant__ ColumnArguments args) {
  constexpr int kWidth = States<S>::kWidth;
  const Scan& scan = args.scan;
  const S scanner = ScannerOf<S>(scan.scanner);
  const uint32_t piece = args.strips.Divide(blockIdx.x);
  const uint32_t strip = blockIdx.x - piece * args.strips.divisor;
  const uint32_t depth = threadIdx.x >> args.group_shift;
  const uint32_t height = kThreads >> args.group_shift;
  const int64_t pack =
      ((int64_t{strip} - depth) << args.group_shift) + threadIdx.x;
  const int64_t all_packs = scan.outer * args.packs;
  const int64_t matrix = pack / args.packs;
  const int64_t column = (pack - matrix * args.packs) * kWidth;
  const int width =
      pack < all_packs
          ? static_cast<int>(min(scan.inner - column, int64_t{kWidth}))
          : 0;
  const int64_t top = matrix * scan.length * scan.inner + column;
  const int64_t end = min((piece + 1) * args.piece, scan.length);
  States<S>* const totals = reinterpret_cast<States<S>*>(args.totals) + pack;
  cuda::AwaitPriorKernel();

  auto carry = States<S>::Identity(scanner);
  if (piece > 0 && !args.leaves_totals) {
    const uint32_t share = (piece - 1) / height + 1;
    States<S> own = carry;
    for (uint32_t p = depth * share; p < min((depth + 1) * share, piece); ++p) {
      if (width > 0) own = own.Then(scanner, totals[p * all_packs]);
    }
    ShareTotals(scanner, own, args.group_shift, 1, carry);
  }

  int turn = 0;
  for (int64_t first = piece * args.piece; first < end;
       first += height * kRows, turn ^= 1) {
    const int64_t row = first + depth * kRows;
    const auto rows = static_cast<int>(min(end - row, int64_t{kRows}));
    const auto part_of = [&](int r) -> Part {
      const int count = r < rows ? width : 0;
      return {top + (row + r) * scan.inner, count,
              count == kWidth && args.is_aligned};
    };
    cuda::Pack<T, kWidth> packs[kRows];
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      packs[r] = LoadPart<T, kWidth>(scan.in, part_of(r));
    }
    if (width > 0 && row + (height + 1) * kRows <= end) {
#pragma unroll
      for (int r = 0; r < kRows; ++r) {
        cuda::Prefetch(scan.in + part_of(r + height * kRows).first * sizeof(T));
      }
    }
    // A row past the end follows all real rows, so its state affects no result.
    States<S> states[kRows];
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      if (r > 0 && r >= rows) {
        states[r] = states[r - 1];
        continue;
      }
      for (int e = 0; e < kWidth; ++e) {
        states[r].of[e] = scanner.Lift(
            cuda::Decode<cuda::Register<T>, T>(packs[r], e), row + r);
      }
      if (r > 0) states[r] = states[r - 1].Then(scanner, states[r]);
    }
    const States<S> before =
        ShareTotals(scanner, states[kRows - 1], args.group_shift, turn, carry);
    if (args.leaves_totals) continue;
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      if (r >= rows) break;
      StoreResults<T, kWidth>(scan, scanner, part_of(r), [&](int e) {
        return scanner.Merge(before.of[e], states[r].of[e]);
      });
    }
  }
  if (args.leaves_totals && depth == 0 && width > 0) {
    totals[piece * all_packs] = carry;
  }
}

template <class T, class S>
struct Columns {
  static ScanKernel Describe() {
    return {reinterpret_cast<const void*>(ScanColumns<T, S>), States<S>::kWidth,
            kRows, sizeof(typename S::State)};
  }
};

}  // namespace

ScanKernel ColumnKernel(DType dtype, Scanner scanner) {
  return KernelOf<Columns>(dtype, scanner);
}

}  // namespace gemops::scan
