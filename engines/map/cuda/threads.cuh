// What the map engine's kernels share: a thread's work, and its arithmetic.

#ifndef GEMOPS_ENGINES_MAP_CUDA_THREADS_CUH_
#define GEMOPS_ENGINES_MAP_CUDA_THREADS_CUH_

#include <cstdint>
#include <type_traits>
#include <utility>

#include "gemops/device/cuda/bad_index.cuh"
#include "gemops/device/cuda/block.h"
#include "gemops/engines/map/cuda/engine.h"
#include "gemops/ops/cuda/packs.cuh"

namespace gemops::cuda {

// The block's place in the order of the elements.
__device__ __forceinline__ uint32_t BlockIndex(const MapSettings& args) {
  return args.descends ? gridDim.x - 1 - blockIdx.x : blockIdx.x;
}

// Finds the indices of this thread's N iterations. Those past the end repeat
// the last valid one, so that only stores need to test `wanted`.
template <int N>
__device__ __forceinline__ void IndexThread(const MapSettings& args,
                                            uint32_t count,
                                            uint32_t (&indices)[N],
                                            bool (&wanted)[N]) {
  const int taken = args.is_spread ? 1 : N;
  const uint32_t first = BlockIndex(args) * taken * kThreads + threadIdx.x;
  for (int n = 0; n < N; ++n) {
    const uint32_t index = n < taken ? first + n * kThreads : count;
    wanted[n] = index < count;
    indices[n] = min(index, count - 1);
  }
}

// As IndexThread, but returns each slot's byte offsets for those iterations.
template <int kSlotCount, int N>
__device__ __forceinline__ void LocateThread(
    const MapArguments<kSlotCount>& args, uint32_t (&offsets)[kSlotCount][N],
    bool (&wanted)[N]) {
  uint32_t indices[N];
  IndexThread(args, args.count, indices, wanted);
  args.walker.Locate(indices, offsets);
}

template <class Op, class L, class Input, int... kIn>
__device__ __forceinline__ auto ApplyOnce(const L* parameters, Input input,
                                          int e,
                                          std::integer_sequence<int, kIn...>) {
  return Op::Call(parameters, L(input(kIn, e))...);
}

// Applies Op to N elements. `input(i, e)` is element e of input i. `wanted(e)`
// is false for the last block's padding, which is not checked for zero
// divisors: in place, it may have been loaded after a result overwrote it.
template <class Op, class L, int kOutputs, int N, class Input, class Wanted>
__device__ __forceinline__ void Apply(const MapSettings& args, Input input,
                                      Wanted wanted,
                                      L (&results)[kOutputs][N]) {
  L parameters[kMaxParameters];
  for (int p = 0; p < kMaxParameters; ++p) {
    parameters[p] = BitCast<L>(args.parameters[p]);
  }
  bool by_zero = false;
  bool is_out_of_range = false;
#pragma unroll
  for (int e = 0; e < N; ++e) {
    const auto result = ApplyOnce<Op>(
        parameters, input, e, std::make_integer_sequence<int, Op::kInputs>());
    if constexpr (Op::kOutputs == 1) {
      results[0][e] = result;
    } else {
      results[0][e] = result.first;
      results[1][e] = result.second;
    }
    if constexpr (Op::kRules.divides && std::is_integral_v<L>) {
      by_zero |= L(input(1, e)) == 0 && wanted(e);
    }
    if constexpr (Op::kRules.takes_probabilities) {
      for (int i = 0; i < 2; ++i) {
        const L value = input(i, e);
        is_out_of_range |= !(value >= 0 && value <= 1) && wanted(e);
      }
    }
  }
  if (by_zero) *args.zero_division = 1;
  if (is_out_of_range) {
    ReportBadIndex(args.bad_index, "a probability is not between 0 and 1");
  }
}

}  // namespace gemops::cuda

#endif  // GEMOPS_ENGINES_MAP_CUDA_THREADS_CUH_
