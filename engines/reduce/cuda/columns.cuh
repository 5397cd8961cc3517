// The kernel whose threads run across the outputs.

#ifndef GEMOPS_ENGINES_REDUCE_CUDA_COLUMNS_CUH_
#define GEMOPS_ENGINES_REDUCE_CUDA_COLUMNS_CUH_

#include <cstddef>
#include <cstdint>

#include "gemops/engines/reduce/cuda/results.cuh"

namespace gemops::cuda {

// Partial results in shared memory. One element of padding follows every
// kBankLineBytes, to avoid bank conflicts when each thread stores several
// adjacent results.
template <class Op, class Total, int kSize>
class ResultMatrix {
 public:
  __device__ Partial<Total, uint32_t> Get(uint32_t i) const {
    return {totals_[Spread(i)], Op::kFindsIndex ? indices_[Spread(i)] : 0};
  }
  __device__ void Put(uint32_t i, Partial<Total, uint32_t> result) {
    totals_[Spread(i)] = result.value;
    if constexpr (Op::kFindsIndex) indices_[Spread(i)] = result.index;
  }

 private:
  static constexpr uint32_t Spread(uint32_t i) {
    return i + i / uint32_t{kBankLineBytes / sizeof(Total)};
  }

  Total totals_[Spread(kSize)];
  uint32_t indices_[Op::kFindsIndex ? Spread(kSize) : 1];
};

template <class Op, class T, int kWidth>
__global__ void __launch_bounds__(kThreads, ResidentBlocks(kResidentBlocks))
    ReduceColumns(const __grid_constant__ Arguments args) {
  using R = Reading<Op, T>;
  using Result = typename R::Result;
  constexpr int kLoads = LoadsInFlight(kWidth);
  // Arithmetic on totals is wide and slow, so a narrow lane takes in 64
  // elements before it is merged into its total.
  constexpr int kRoundsPerLane = 64 / kLoads;

  const uint32_t y = args.across.Divide(threadIdx.x);
  const uint32_t x = threadIdx.x - y * args.across.divisor;
  const uint32_t down = args.across.Divide(kThreads);
  const uint32_t tile = args.splits.Divide(blockIdx.x);
  const uint32_t split = blockIdx.x - tile * args.splits.divisor;
  const uint32_t first_output = tile * args.period.divisor;
  const bool active =
      y < down && (args.joined > 1 || first_output + x * kWidth < args.outputs);
  const uint32_t items = active ? args.items : 0;
  const std::byte* data = InputOf(args, first_output + x * kWidth);
  const uint32_t round = down * kLoads;
  AwaitPriorKernel();

  Result results[kWidth];
  for (Result& result : results) result = R::Nothing();
  for (uint32_t first = split * round + y; first < items;) {
    [[maybe_unused]] typename R::Lane lanes[kWidth];
    for (auto& lane : lanes) lane = R::kIdentity;
#pragma unroll 1
    for (int i = 0; i < kRoundsPerLane && first < items; ++i) {
      R::template Round<kWidth>(
          args, data, first, down, items,
          [&](const auto& item, [[maybe_unused]] uint32_t index) {
            for (int e = 0; e < kWidth; ++e) {
              if constexpr (Op::kFindsIndex) {
                R::Step(results[e], R::Lift(item, e), index);
              } else {
                lanes[e] = Op::Merge(lanes[e], R::Lift(item, e));
              }
            }
          });
      first += round * args.splits.divisor;
    }
    if constexpr (!Op::kFindsIndex) {
      for (int e = 0; e < kWidth; ++e) R::Step(results[e], lanes[e], 0);
    }
  }

  if (kWidth > 1 && args.joined > 1) {
    for (int e = 0; e < kWidth; ++e) {
      const uint32_t column = x * kWidth + e;
      if (column < args.tail && y == 0 && split == 0) {
        const uint64_t skipped =
            uint64_t{args.items} * args.across.divisor * kWidth;
        R::Step(results[e], R::LoadOne(data + (skipped + e) * sizeof(T)),
                args.items);
      }
      results[e].index =
          results[e].index * args.joined + args.period.Divide(column);
    }
  }

  // The block's results form a matrix with a column for each output. No loads
  // are in flight while its rows are merged, so to finish in few steps, each
  // step merges four rows into one.
  __shared__ ResultMatrix<Op, typename R::Total, kThreads * kWidth> matrix;
  for (int e = 0; e < kWidth; ++e) {
    matrix.Put(threadIdx.x * kWidth + e, results[e]);
  }
  const uint32_t period = args.period.divisor;
  uint32_t size = down * args.joined * period;
  const auto merged = [&](uint32_t i, uint32_t apart) {
    Result result = matrix.Get(i);
    for (int n = 1; n < 4; ++n) {
      if (i + n * apart < size) {
        result = MergePartials<Op>(result, matrix.Get(i + n * apart));
      }
    }
    return result;
  };
  for (uint32_t rows = down * args.joined; rows > 4; size = rows * period) {
    __syncthreads();
    rows = (rows + 3) / 4;
    for (uint32_t i = threadIdx.x; i < rows * period; i += kThreads) {
      matrix.Put(i, merged(i, rows * period));
    }
  }
  __syncthreads();
  for (uint32_t i = threadIdx.x; i < min(period, args.outputs - first_output);
       i += kThreads) {
    Deliver<Op>(args, first_output + i, split, merged(i, period));
  }
}

}  // namespace gemops::cuda

#endif  // GEMOPS_ENGINES_REDUCE_CUDA_COLUMNS_CUH_
