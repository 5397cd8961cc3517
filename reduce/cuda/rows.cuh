// Kernels whose threads run along each output's elements.

#ifndef GEMOPS_REDUCE_CUDA_ROWS_CUH_
#define GEMOPS_REDUCE_CUDA_ROWS_CUH_

#include <cstddef>
#include <cstdint>

#include "gemops/reduce/cuda/results.cuh"

namespace gemops::cuda {

// Folds one thread's items of one output, in rounds of at most 128 elements.
// To find an index it notes only the winning item, and searches that at the
// end.
template <class Op, class T, int kWidth>
class RowFolder {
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
    FoldRows(const __grid_constant__ Arguments args) {
  using R = Reading<Op, T>;
  using Lane = typename R::Lane;

  const uint32_t group = 1U << args.group_shift;
  const uint32_t member = threadIdx.x & (group - 1);
  const uint32_t batch = args.splits.Divide(blockIdx.x);
  const uint32_t split = blockIdx.x - batch * args.splits.divisor;
  const uint32_t output = batch * (kThreads >> args.group_shift) +
                          (threadIdx.x >> args.group_shift);
  const std::byte* data = InputOf(args, output);
  uint32_t items = output < args.outputs ? args.items : 0;
  const uint32_t round = group * LoadsInFlight(kWidth);
  AwaitPriorKernel();

  // A run at any alignment has a few elements before and after its vectors.
  uint32_t head = 0;
  Lane before = R::kIdentity;
  Lane after = R::kIdentity;
  if (kWidth > 1 && args.length != 0 && items != 0) {
    head = -reinterpret_cast<uintptr_t>(data) % kVectorBytes / sizeof(T);
    items = (args.length - head) / kWidth;
    const uint32_t last = head + items * kWidth + member;
    if (split == 0 && member < head) {
      before = R::LoadOne(data + member * sizeof(T));
    }
    if (split == 0 && last < args.length) {
      after = R::LoadOne(data + last * sizeof(T));
    }
    data += head * sizeof(T);
  }

  RowFolder<Op, T, kWidth> folder;
  for (uint32_t first = split * round + member; first < items;
       first += round * args.splits.divisor) {
    R::template Round<kWidth>(args, data, first, group, items,
                              [&](const auto& item, uint32_t i) {
                                folder.Take(item, head + i * kWidth);
                              });
    folder.EndRound();
  }
  typename R::Result result = folder.Finish();
  if (kWidth > 1 && args.length != 0) {
    result = MergePartials<Op>(result, {typename R::Total(before), member});
    R::Step(result, after, head + items * kWidth + member);
  }

  result = MergeGroup<Op>(result, args.group_shift);
  if (member == 0 && output < args.outputs) {
    Deliver<Op>(args, output, split, result);
  }
}

}  // namespace gemops::cuda

#endif  // GEMOPS_REDUCE_CUDA_ROWS_CUH_
