// Kernels whose threads run along each output's elements.

#ifndef GEMOPS_REDUCE_CUDA_ROWS_CUH_
#define GEMOPS_REDUCE_CUDA_ROWS_CUH_

#include <cstddef>
#include <cstdint>

#include "gemops/reduce/cuda/results.cuh"

namespace gemops::cuda {

template <class Op, class T, int kWidth>
__global__ void __launch_bounds__(kThreads, kResidentBlocks)
    FoldRows(const __grid_constant__ Arguments args) {
  using R = Reading<Op, T>;
  using Lane = typename R::Lane;
  using Item = typename R::template Item<kWidth>;
  constexpr int kLoads = LoadsInFlight(kWidth);

  const uint32_t group = 1U << args.group_shift;
  const uint32_t member = threadIdx.x & (group - 1);
  const uint32_t batch = args.splits.Divide(blockIdx.x);
  const uint32_t split = blockIdx.x - batch * args.splits.divisor;
  const uint32_t output = batch * (kThreads >> args.group_shift) +
                          (threadIdx.x >> args.group_shift);
  const std::byte* data = InputOf(args, output);
  uint32_t items = output < args.outputs ? args.items : 0;
  AwaitPriorKernel();

  // A run at any alignment has a few elements before and after its vectors.
  uint32_t head = 0;
  Lane before = R::kIdentity;
  Lane after = R::kIdentity;
  if (kWidth > 1 && args.length != 0 && items != 0) {
    head = -reinterpret_cast<uintptr_t>(data) % kVectorBytes / sizeof(T);
    items = (args.length - head) / kWidth;
    const uint32_t last = head + items * kWidth + member;
    if (split == 0 && member < head)
      before = R::LoadOne(data + member * sizeof(T));
    if (split == 0 && last < args.length)
      after = R::LoadOne(data + last * sizeof(T));
    data += head * sizeof(T);
  }

  // To find an index, a thread notes only its winning item, and searches that
  // afterwards.
  typename R::Result result = R::Nothing();
  [[maybe_unused]] Item winner = {};
  [[maybe_unused]] bool won = false;
  const uint32_t round = group * kLoads;
  for (uint32_t first = split * round + member; first < items;
       first += round * args.splits.divisor) {
    uint32_t indices[kLoads];
    for (int n = 0; n < kLoads; ++n) indices[n] = first + n * group;
    Item loaded[kLoads];
    R::template Load<kWidth>(args, data, indices, items, loaded);

    [[maybe_unused]] Lane of_round = R::kIdentity;
#pragma unroll
    for (int n = 0; n < kLoads; ++n) {
      if (indices[n] >= items) continue;
      Lane lane = R::Lift(loaded[n], 0);
      for (int e = 1; e < kWidth; ++e)
        lane = Op::Merge(lane, R::Lift(loaded[n], e));
      if constexpr (!Op::kFindsIndex) {
        of_round = Op::Merge(of_round, lane);
      } else if (Op::Beats(lane, result.value)) {
        result = {lane, head + indices[n] * kWidth};
        winner = loaded[n];
        won = true;
      }
    }
    if constexpr (!Op::kFindsIndex) R::Step(result, of_round, 0);
  }
  if constexpr (Op::kFindsIndex && kWidth > 1) {
    if (won) {
      const uint32_t start = result.index;
      result.value = R::Lift(winner, 0);
      for (int e = 1; e < kWidth; ++e)
        R::Step(result, R::Lift(winner, e), start + e);
    }
  }
  if (kWidth > 1 && args.length != 0) {
    result = MergePartials<Op>(result, {typename R::Total(before), member});
    R::Step(result, after, head + items * kWidth + member);
  }

  result = MergeGroup<Op>(result, args.group_shift);
  if (member == 0 && output < args.outputs)
    Deliver<Op>(args, output, split, result);
}

template <class Op, class T>
__global__ void __launch_bounds__(kThreads, kResidentBlocks)
    FoldShortRows(const __grid_constant__ Arguments args) {
  using R = Reading<Op, T>;
  constexpr int kLoads = kShortRowTileBytes / kVectorBytes / kThreads;
  __shared__ uint4 vectors[kShortRowTileBytes / kVectorBytes + 1];

  const uint32_t first_row = blockIdx.x * args.rows_per_block;
  const uint32_t rows = min(args.rows_per_block, args.outputs - first_row);
  const uint32_t row_bytes = args.length * sizeof(T);
  const std::byte* data =
      args.slots[kFirstSlot].data + uint64_t{first_row} * row_bytes;

  // The copy keeps the rows' alignment, so that whole vectors stay whole.
  const uint32_t skew = reinterpret_cast<uintptr_t>(data) % kVectorBytes;
  std::byte* tile = reinterpret_cast<std::byte*>(vectors) + skew;
  const uint32_t bytes = rows * row_bytes;
  const uint32_t head = min(-skew % kVectorBytes, bytes);
  const uint32_t tail = bytes - (bytes - head) % kVectorBytes;
  AwaitPriorKernel();

  uint4 loaded[kLoads];
  const auto at = [&](int n) {
    return head + (n * kThreads + threadIdx.x) * kVectorBytes;
  };
  for (int n = 0; n < kLoads; ++n) {
    if (at(n) < tail) loaded[n] = LoadWords<T, kPerVector<T>>(data + at(n));
  }
  uint32_t edge = threadIdx.x * sizeof(T);
  if (edge >= head) edge += tail - head;
  if (edge < bytes) StorePack(LoadPack<T, 1>(data + edge), tile + edge);
  for (int n = 0; n < kLoads; ++n) {
    if (at(n) < tail) *reinterpret_cast<uint4*>(tile + at(n)) = loaded[n];
  }
  __syncthreads();

  const uint32_t group = 1U << args.group_shift;
  const uint32_t member = threadIdx.x & (group - 1);
  for (uint32_t top = 0; top < rows; top += kThreads >> args.group_shift) {
    const uint32_t row = top + (threadIdx.x >> args.group_shift);
    const uint32_t length = row < rows ? args.length : 0;
    typename R::Result result = R::Nothing();
    [[maybe_unused]] typename R::Lane of_share = R::kIdentity;
#pragma unroll 4
    for (uint32_t i = member; i < length; i += group) {
      const auto lane = R::LoadOne(tile + row * row_bytes + i * sizeof(T));
      if constexpr (Op::kFindsIndex) {
        R::Step(result, lane, i);
      } else {
        of_share = Op::Merge(of_share, lane);
      }
    }
    if constexpr (!Op::kFindsIndex) result.value = of_share;
    result = MergeGroup<Op>(result, min(args.group_shift, 5U));
    if (member == 0 && row < rows) {
      WriteOutput<Op>(args, first_row + row, result.value, result.index);
    }
  }
}

}  // namespace gemops::cuda

#endif  // GEMOPS_REDUCE_CUDA_ROWS_CUH_
