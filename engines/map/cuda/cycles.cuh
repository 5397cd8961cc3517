// The fast path for a dense tensor with a broadcast value for each row, column
// or channel, where the rows are not a whole number of vectors. A vector may
// span the end of one row and the start of the next.

#ifndef GEMOPS_ENGINES_MAP_CUDA_CYCLES_CUH_
#define GEMOPS_ENGINES_MAP_CUDA_CYCLES_CUH_

#include <cstdint>

#include "gemops/engines/map/cuda/threads.cuh"

namespace gemops::cuda {

// Loads the broadcast values for elements [first, first + N). It divides only
// to locate the first, and increments from there.
template <class T, int N>
__device__ __forceinline__ void LoadCycle(const MapArguments<3>& args,
                                          uint32_t first,
                                          Register<T> (&values)[N]) {
  const Cycle& cycle = args.cycle;
  const uint32_t passed = cycle.hold.Divide(first);
  uint32_t held = first - passed * cycle.hold.divisor;
  uint32_t value = passed - cycle.values.Divide(passed) * cycle.values.divisor;
  for (int e = 0; e < N; ++e) {
    const uint32_t offset =
        args.walker.origin[kCycleSlot] + value * cycle.stride;
    values[e] = LoadAs<Register<T>, T>(args.slots[kCycleSlot].data + offset);
    if (++held == cycle.hold.divisor) {
      held = 0;
      if (++value == cycle.values.divisor) value = 0;
    }
  }
}

// Maps N runs of kWidth elements, each given by its index among such runs.
template <class Op, class T, int kWidth, int N>
__device__ __forceinline__ void MapCycleRuns(const MapArguments<3>& args,
                                             const uint32_t (&indices)[N],
                                             const bool (&wanted)[N]) {
  using L = Register<T>;
  constexpr uint32_t kBytes = kWidth * sizeof(T);
  Pack<T, kWidth> dense[N];
  for (int n = 0; n < N; ++n) {
    dense[n] =
        LoadPack<T, kWidth>(args.slots[kSourceSlot].data + indices[n] * kBytes);
  }
#pragma unroll
  for (int n = 0; n < N; ++n) {
    if (!wanted[n]) break;
    L values[kWidth];
    LoadCycle<T>(args, indices[n] * kWidth, values);
    const auto input = [&](int i, int e) {
      return i == 0 ? Decode<L, T>(dense[n], e) : values[e];
    };
    L results[1][kWidth];
    Apply<Op>(args, input, [](int) { return true; }, results);
    StorePack(Encode<T, kWidth>(results[0]),
              args.slots[kResultSlot].data + indices[n] * kBytes);
  }
}

template <class Op, class T>
__global__ void __launch_bounds__(kThreads)
    MapCycles(const __grid_constant__ MapArguments<3> args) {
  constexpr int kWidth = kPerVector<T>;
  uint32_t indices[VectorsPerThread(1)];
  bool wanted[VectorsPerThread(1)];
  IndexThread(args, args.count, indices, wanted);
  AwaitPriorKernel();
  MapCycleRuns<Op, T, kWidth>(args, indices, wanted);
  if (blockIdx.x == 0 && threadIdx.x < args.tail) {
    MapCycleRuns<Op, T, 1, 1>(args, {args.count * kWidth + threadIdx.x},
                              {true});
  }
}

}  // namespace gemops::cuda

#endif  // GEMOPS_ENGINES_MAP_CUDA_CYCLES_CUH_
