// Kernels whose threads run along each output's elements.

#ifndef GEMOPS_ENGINES_REDUCE_CUDA_ROWS_CUH_
#define GEMOPS_ENGINES_REDUCE_CUDA_ROWS_CUH_

#include <cstddef>
#include <cstdint>

#include "gemops/engines/reduce/cuda/results.cuh"

namespace gemops::cuda {

// Reduces one thread's items of one output, in rounds of at most 128 elements.
// To find an index, it keeps only the item with the best value, and searches
// that item at the end.
template <class Op, class T, int kWidth>
class RowAccumulator {
  using R = Reading<Op, T>;

 public:
  // `index` is that of the item's first element.
  __device__ __forceinline__ void Take(const Pack<T, kWidth>& item,
                                       uint32_t index) {
    typename R::Lane lane = R::Lift(item, 0);
    for (int e = 1; e < kWidth; ++e) lane = Op::Merge(lane, R::Lift(item, e));
    if constexpr (!Op::kFindsIndex) {
      of_round_ = Op::Merge(of_round_, lane);
    } else if (Op::Beats(lane, result_.value)) {
      result_ = {lane, index};
      winner_ = item;
      won_ = true;
    }
  }

  __device__ __forceinline__ void EndRound() {
    if constexpr (!Op::kFindsIndex) R::Step(result_, of_round_, 0);
    of_round_ = R::kIdentity;
  }

  __device__ __forceinline__ typename R::Result Finish() {
    if (Op::kFindsIndex && kWidth > 1 && won_) {
      const uint32_t start = result_.index;
      result_.value = R::Lift(winner_, 0);
      for (int e = 1; e < kWidth; ++e) {
        R::Step(result_, R::Lift(winner_, e), start + e);
      }
    }
    return result_;
  }

 private:
  typename R::Result result_ = R::Nothing();
  typename R::Lane of_round_ = R::kIdentity;
  Pack<T, kWidth> winner_ = {};
  bool won_ = false;
};

template <class Op, class T, int kWidth>
__global__ void __launch_bounds__(kThreads, ResidentBlocks(kResidentBlocks))
    ReduceRows(const __grid_constant__ Arguments args) {
  using R = Reading<Op, T>;
  using Lane = typename R::Lane;

  const uint32_t group = 1U << args.group_shift;
  const uint32_t member = threadIdx.x & (group - 1);
  const uint32_t batch = args.splits.Divide(blockIdx.x);
  const uint32_t split = blockIdx.x - batch * args.splits.divisor;
  const uint32_t output = batch * (kThreads >> args.group_shift) +
                          (threadIdx.x >> args.group_shift);
  const std::byte* data = InputOf(args, output);
  const uint32_t runs = output < args.outputs ? args.runs : 0;
  // If an output has one run, the blocks that split the output share that run's
  // items. Otherwise they take different runs.
  const bool is_shared = args.runs == 1;
  const uint32_t lanes = 1U << args.run_shift;
  const uint32_t lane = member & (lanes - 1);
  const uint32_t share = is_shared ? split : 0;
  const uint32_t round = lanes * LoadsInFlight(kWidth);
  const uint32_t step = is_shared ? round * args.splits.divisor : round;
  AwaitPriorKernel();

  RowAccumulator<Op, T, kWidth> accumulator;
  typename R::Result edges = R::Nothing();
#pragma unroll 1
  for (uint32_t run = ((split - share) * group + member) >> args.run_shift;
       run < runs; run += args.splits.divisor * group >> args.run_shift) {
    const std::byte* start = data + run * args.run_stride;
    uint32_t items = args.items;
    // A misaligned run has a few elements before and after its aligned vectors,
    // which are loaded singly.
    uint32_t head = 0;
    Lane before = R::kIdentity;
    Lane after = R::kIdentity;
    if (kWidth > 1 && args.length != 0) {
      head = -reinterpret_cast<uintptr_t>(start) % kVectorBytes / sizeof(T);
      items = (args.length - head) / kWidth;
      const uint32_t last = head + items * kWidth + lane;
      if (share == 0 && lane < head) {
        before = R::LoadOne(start + lane * sizeof(T));
      }
      if (share == 0 && last < args.length) {
        after = R::LoadOne(start + last * sizeof(T));
      }
      start += head * sizeof(T);
    }
    const uint32_t origin = run * args.length;
    for (uint32_t first = share * round + lane; first < items; first += step) {
      R::template Round<kWidth>(
          args, start, first, lanes, items, [&](const auto& item, uint32_t i) {
            accumulator.Take(item, origin + head + i * kWidth);
          });
      accumulator.EndRound();
    }
    if (kWidth > 1 && args.length != 0) {
      R::Step(edges, before, origin + lane);
      R::Step(edges, after, origin + head + items * kWidth + lane);
    }
  }
  typename R::Result result = accumulator.Finish();
  if (kWidth > 1 && args.length != 0) result = MergePartials<Op>(result, edges);

  result = MergeGroup<Op>(result, args.group_shift);
  if (member == 0 && output < args.outputs) {
    Deliver<Op>(args, output, split, result);
  }
}

}  // namespace gemops::cuda

#endif  // GEMOPS_ENGINES_REDUCE_CUDA_ROWS_CUH_
