// The kernel whose threads run across the outputs.

#ifndef GEMOPS_REDUCE_CUDA_COLUMNS_CUH_
#define GEMOPS_REDUCE_CUDA_COLUMNS_CUH_

#include <cstddef>
#include <cstdint>

#include "gemops/reduce/cuda/results.cuh"

namespace gemops::cuda {

template <class Op, class T, int kWidth>
__global__ void __launch_bounds__(kThreads, kResidentBlocks)
    FoldColumns(const __grid_constant__ Arguments args) {
  using R = Reading<Op, T>;
  using Result = typename R::Result;
  constexpr int kLoads = LoadsInFlight(kWidth);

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
  AwaitPriorKernel();

  Result results[kWidth];
  for (Result& result : results) result = R::Nothing();
  const uint32_t round = down * kLoads;
  for (uint32_t first = split * round + y; first < items;
       first += round * args.splits.divisor) {
    uint32_t indices[kLoads];
    for (int n = 0; n < kLoads; ++n) indices[n] = first + n * down;
    typename R::template Item<kWidth> loaded[kLoads];
    R::template Load<kWidth>(args, data, indices, items, loaded);

    [[maybe_unused]] typename R::Lane of_round[kWidth];
#pragma unroll
    for (int n = 0; n < kLoads; ++n) {
      if (n > 0 && indices[n] >= items) continue;
      for (int e = 0; e < kWidth; ++e) {
        const auto lane = R::Lift(loaded[n], e);
        if constexpr (Op::kFindsIndex) {
          R::Step(results[e], lane, indices[n]);
        } else {
          of_round[e] = n == 0 ? lane : Op::Merge(of_round[e], lane);
        }
      }
    }
    if constexpr (!Op::kFindsIndex) {
      for (int e = 0; e < kWidth; ++e) R::Step(results[e], of_round[e], 0);
    }
  }

  // The block's results form a matrix with a column for each output.
  __shared__ typename R::Total totals[kThreads * kWidth];
  __shared__ uint32_t indices[Op::kFindsIndex ? kThreads * kWidth : 1];
  const auto get = [&](uint32_t i) {
    return Result{totals[i], Op::kFindsIndex ? indices[i] : 0};
  };
  const auto put = [&](uint32_t i, Result result) {
    totals[i] = result.value;
    if constexpr (Op::kFindsIndex) indices[i] = result.index;
  };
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
  for (int e = 0; e < kWidth; ++e) put(threadIdx.x * kWidth + e, results[e]);
  __syncthreads();

  const uint32_t period = args.period.divisor;
  for (uint32_t rows = down * args.joined; rows > 1; rows -= rows / 2) {
    const uint32_t later = (rows - rows / 2) * period;
    for (uint32_t i = threadIdx.x; i < rows / 2 * period; i += kThreads) {
      put(i, MergePartials<Op>(get(i), get(later + i)));
    }
    __syncthreads();
  }
  for (uint32_t i = threadIdx.x; i < min(period, args.outputs - first_output);
       i += kThreads) {
    Deliver<Op>(args, first_output + i, split, get(i));
  }
}

}  // namespace gemops::cuda

#endif  // GEMOPS_REDUCE_CUDA_COLUMNS_CUH_
