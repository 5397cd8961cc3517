// What the reduction kernels share: reading elements, merging the results of
// threads and blocks, and writing outputs.

#ifndef GEMOPS_ENGINES_REDUCE_CUDA_RESULTS_CUH_
#define GEMOPS_ENGINES_REDUCE_CUDA_RESULTS_CUH_

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "gemops/device/dtype_set.h"
#include "gemops/engines/reduce/cuda/cache_policy.cuh"
#include "gemops/engines/reduce/cuda/engine.h"
#include "gemops/ops/cuda/packs.cuh"

namespace gemops::lanes {
#include "gemops/engines/reduce/reducer-inl.h"
}  // namespace gemops::lanes

namespace gemops::cuda {

using lanes::MergePartials;
using lanes::Partial;
using Arguments = ReduceArguments;

// An op's types and arithmetic for one dtype.
template <class Op, class T>
struct Reading {
  using Lane = Register<typename Op::template Lane<T>>;
  using Total = Register<typename Op::template Total<T>>;
  using Result = Partial<Total, uint32_t>;

  static constexpr Lane kIdentity = Op::template kIdentity<Lane>;

  static __device__ Result Nothing() { return {Total(kIdentity), 0}; }

  // Decodes element `e` of an item, and applies Op::Lift to it.
  template <class W>
  static __device__ __forceinline__ Lane Lift(const W& item, int e) {
    using Element = typename Op::template Element<T>;
    return Op::template Lift<T>(Decode<Lane, Element>(item, e));
  }

  static __device__ __forceinline__ Lane LoadOne(const std::byte* from) {
    return Lift(LoadPack<T, 1>(from), 0);
  }

  // Loads one round of up to kLoads items, at indices `first`, `first + apart`
  // and so on below `count`, and calls `take(item, index)` for each. All the
  // loads are issued before the first call.
  template <int kWidth, class Take>
  static __device__ __forceinline__ void Round(const Arguments& args,
                                               const std::byte* data,
                                               uint32_t first, uint32_t apart,
                                               uint32_t count, Take take) {
    constexpr int kLoads = LoadsInFlight(kWidth);
    [[maybe_unused]] const CachePolicy policy(args.evicts_first);
    Pack<T, kWidth> items[kLoads];
    const auto load = [&]<class Source>(Source) {
      const auto fetch = [&](int64_t offset) {
        if constexpr (sizeof(T) * kWidth == kVectorBytes) {
          return policy.Load(data + offset);
        } else if constexpr (std::is_same_v<Source, T>) {
          return LoadPack<T, kWidth>(data + offset);
        } else {
          const auto value = LoadAs<Register<Source>, Source>(data + offset);
          return Encode<T, 1>(&value);
        }
      };
      Pack<T, kWidth>* item = items;
      if (args.reduced.outermost == 0) {
        const int64_t stride = args.reduced.axes[0].stride[0];
        for (int n = 0; n < kLoads; ++n) {
          const uint32_t index = first + n * apart;
          if (index < count) item[n] = fetch(index * stride);
        }
        return;
      }
#pragma unroll
      for (int n = 0; n < kLoads; ++n) {
        int64_t offset[1][1];
        args.reduced.Locate({first + n * apart}, offset);
        if (first + n * apart < count) item[n] = fetch(offset[0][0]);
      }
    };
    if constexpr (Op::kConverts && kWidth == 1) {
      VisitDType(args.slots[kReduceInputSlot].dtype, load);
    } else {
      load(T{});
    }
#pragma unroll
    for (int n = 0; n < kLoads; ++n) {
      if (first + n * apart < count) take(items[n], first + n * apart);
    }
  }

  // Merges one element into `result`. Its index must be higher than all that
  // `result` has seen, so that ties keep the first.
  static __device__ __forceinline__ void Step(Result& result, Lane lane,
                                              uint32_t index) {
    if constexpr (Op::kFindsIndex) {
      if (Op::Beats(lane, result.value)) result = {lane, index};
    } else {
      result.value = Op::Merge(result.value, Total(lane));
    }
  }
};

// A thread's result in a warp reduction. Shuffling it moves no padding, and
// moves the index only for an op that finds one.
template <class Op, class Result>
struct LaneResult {
  Result result;
};

template <class Op, class Result>
__device__ __forceinline__ LaneResult<Op, Result> ShuffleXor(
    const LaneResult<Op, Result>& own, uint32_t distance) {
  Result other = {ShuffleXor(own.result.value, distance), 0};
  if (Op::kFindsIndex) other.index = ShuffleXor(own.result.index, distance);
  return {other};
}

// Reduces each group of 1 << shift adjacent threads. The group's first thread
// gets the result.
template <class Op, class Result>
__device__ __forceinline__ Result MergeGroup(Result result, uint32_t shift) {
  using Own = LaneResult<Op, Result>;
  const auto merge = [](Own a, Own b) {
    return Own{MergePartials<Op>(a.result, b.result)};
  };
  const auto merge_lanes = [&](uint32_t width) {
    result =
        WarpReduce<Butterfly::kHalvingLoop>(Own{result}, merge, width).result;
  };
  const uint32_t group = 1U << shift;
  merge_lanes(min(group, kWarp));
  if (group > kWarp) {
    __shared__ Result of_warp[kThreads / kWarp];
    if (threadIdx.x % kWarp == 0) of_warp[threadIdx.x / kWarp] = result;
    __syncthreads();
    const uint32_t warps = group / kWarp;
    result =
        of_warp[(threadIdx.x >> shift) * warps + (threadIdx.x & (warps - 1))];
    merge_lanes(warps);
  }
  return result;
}

template <class Total>
__device__ __forceinline__ Total Finished(const Arguments& args, Total total) {
  if constexpr (std::is_same_v<Total, double>) {
    if (args.finish == Finish::kMean) {
      total = args.exact_reciprocal != 0 ? total * args.exact_reciprocal
                                         : total / args.count;
    }
  } else if constexpr (std::is_same_v<Total, int64_t>) {
    if (args.finish == Finish::kAny) total = total != 0;
    if (args.finish == Finish::kAll) total = total == args.count;
  }
  return total;
}

template <class Op, class Total>
__device__ __forceinline__ void WriteOutput(const Arguments& args,
                                            uint32_t output, Total total,
                                            int64_t index) {
  int64_t at[kReduceSlots][1];
  args.kept.Locate({output}, at);
  if constexpr (!Op::kFindsIndex) total = Finished(args, total);
  if (std::byte* values = args.slots[kValuesSlot].data) {
    VisitDType(args.slots[kValuesSlot].dtype, [&]<class T>(T) {
      if constexpr (std::is_integral_v<Total> != lanes::kIsFloating<T>) {
        StoreAs<T>(total, values + at[kValuesSlot][0]);
      }
    });
  }
  if constexpr (Op::kFindsIndex) {
    StoreAs<int64_t>(index,
                     args.slots[kIndicesSlot].data + at[kIndicesSlot][0]);
  }
}

template <class Total>
struct alignas(kPartialBytes) Saved : Partial<Total, int64_t> {};

template <class Total>
__device__ __forceinline__ Saved<Total>* SavedFor(const Arguments& args,
                                                  uint32_t output) {
  return reinterpret_cast<Saved<Total>*>(args.partials) +
         uint64_t{output} * args.partials_per_output;
}

// Writes a block's result for one output: to the output itself, or as a partial
// if several blocks share it.
template <class Op, class Total>
__device__ __forceinline__ void Deliver(const Arguments& args, uint32_t output,
                                        uint32_t split,
                                        Partial<Total, uint32_t> result) {
  const int64_t index = args.first_index + result.index;
  if (args.partials == nullptr) {
    WriteOutput<Op>(args, output, result.value, index);
  } else {
    SavedFor<Total>(
        args, output)[args.first_partial + split] = {{result.value, index}};
  }
}

__device__ __forceinline__ const std::byte* InputOf(const Arguments& args,
                                                    uint32_t output) {
  int64_t at[kReduceSlots][1];
  args.kept.Locate({output}, at);
  return args.slots[kReduceInputSlot].data + at[kReduceInputSlot][0];
}

template <class Op, class Total>
__global__ void __launch_bounds__(kThreads)
    ReducePartials(const __grid_constant__ Arguments args) {
  const uint32_t group = 1U << args.group_shift;
  const uint32_t member = threadIdx.x & (group - 1);
  const uint32_t output = blockIdx.x * (kThreads >> args.group_shift) +
                          (threadIdx.x >> args.group_shift);
  const uint32_t count = output < args.outputs ? args.partials_per_output : 0;
  AwaitPriorKernel();

  Partial<Total, int64_t> result = {Op::template kIdentity<Total>, 0};
#pragma unroll 4
  for (uint32_t i = member; i < count * args.layers; i += group) {
    const uint32_t layer = args.layers == 1 ? 0 : args.splits.Divide(i);
    result = MergePartials<Op, Total, int64_t>(
        result, SavedFor<Total>(
                    args, layer * args.outputs + output)[i - layer * count]);
  }
  result = MergeGroup<Op>(result, args.group_shift);
  if (member == 0 && count != 0) {
    WriteOutput<Op>(args, output, result.value, result.index);
  }
}

}  // namespace gemops::cuda

#endif  // GEMOPS_ENGINES_REDUCE_CUDA_RESULTS_CUH_
