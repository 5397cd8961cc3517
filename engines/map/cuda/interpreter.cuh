// The cold path: kernels that serve every op of an op group, in any dtype and
// layout.
//
// They exist only for the four register types. Loads and stores convert by
// dtypes that they learn at run time, and a switch picks the op: every thread
// takes the same branch, once for all its elements.

#ifndef GEMOPS_ENGINES_MAP_CUDA_INTERPRETER_CUH_
#define GEMOPS_ENGINES_MAP_CUDA_INTERPRETER_CUH_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "gemops/device/dtype_set.h"
#include "gemops/engines/map/cuda/threads.cuh"

namespace gemops::cuda {

// The most outputs and inputs of any op in an op group, and whether any op
// stores a float as an integer or a bool.
struct Needs {
  int outputs = 0;
  int inputs = 0;
  bool casts_down = false;
};

template <class OpGroup, int... kIndex>
constexpr Needs NeedsOf(std::integer_sequence<int, kIndex...>) {
  return {std::max({int{OpGroup::template Functor<kIndex>::kOutputs}...}),
          std::max({int{OpGroup::template Functor<kIndex>::kInputs}...}),
          (OpGroup::template Functor<kIndex>::kRules.casts_down || ...) ||
              (OpGroup::template Functor<kIndex>::kRules.tests || ...)};
}

template <class OpGroup>
inline constexpr Needs kNeeds = NeedsOf<OpGroup>(typename OpGroup::EachIndex());

template <class OpGroup>
using OpGroupArguments =
    MapArguments<kNeeds<OpGroup>.outputs + kNeeds<OpGroup>.inputs>;

template <class L>
constexpr bool IsHeldIn(DType dtype) {
  return VisitDType(dtype,
                    []<class T>(T) { return std::is_same_v<Register<T>, L>; });
}

template <class L>
inline constexpr DTypeSet kHeldIn = DTypeSet::Where(IsHeldIn<L>);

// Whether some dtype of Op's is held in registers of type L.
template <class Op, class L>
inline constexpr bool kComputesIn =
    (Op::kRules.dtypes.bits & kHeldIn<L>.bits) != 0;

// Rounds or wraps registers to `dtype`, if that is narrower than they are.
template <class L, int N>
__device__ __forceinline__ void RoundTo(DType dtype, L (&values)[N]) {
  VisitDType(dtype, [&]<class T>(T) {
    if constexpr (std::is_same_v<Register<T>, L> && sizeof(T) < sizeof(L)) {
      for (L& value : values) value = Decode<L, T>(Encode<T, 1>(&value));
    }
  });
}

// Loads N packs of kWidth elements of an input.
template <int kWidth, class L, int N>
__device__ __forceinline__ void LoadInput(const Slot& slot, bool repeats,
                                          const uint32_t (&offsets)[N],
                                          L (&values)[N * kWidth]) {
  if (slot.data == nullptr) {
    for (L& value : values) value = BitCast<L>(slot.immediate);
    return;
  }
  VisitDType(slot.dtype, [&]<class T>(T) {
    // Promotion never turns a float into an int.
    if constexpr (std::is_floating_point_v<L> || !lanes::kIsFloating<T>) {
      if (kWidth > 1 && repeats) {
        for (int n = 0; n < N; ++n) {
          const L single = LoadAs<L, T>(slot.data + offsets[n]);
          for (int e = 0; e < kWidth; ++e) values[n * kWidth + e] = single;
        }
      } else {
        for (int n = 0; n < N; ++n) {
          const auto pack = LoadPack<T, kWidth>(slot.data + offsets[n]);
          for (int e = 0; e < kWidth; ++e) {
            values[n * kWidth + e] = Decode<L, T>(pack, e);
          }
        }
      }
    } else {
      __builtin_unreachable();
    }
  });
  if (slot.dtype != slot.read_as) RoundTo(slot.read_as, values);
}

// Stores N packs of kWidth results.
template <bool kCastsDown, int kWidth, class L, int N>
__device__ __forceinline__ void StoreOutput(const Slot& slot, DType computed_as,
                                            const uint32_t (&offsets)[N],
                                            const bool (&wanted)[N],
                                            L (&values)[N * kWidth]) {
  if (slot.dtype != computed_as) RoundTo(computed_as, values);
  VisitDType(slot.dtype, [&]<class T>(T) {
    if constexpr (kCastsDown || std::is_integral_v<L> ||
                  lanes::kIsFloating<T>) {
      for (int n = 0; n < N; ++n) {
        const auto pack = Encode<T, kWidth>(values + n * kWidth);
        if (wanted[n]) StorePack(pack, slot.data + offsets[n]);
      }
    }
  });
}

// Wraps an op so that its arithmetic is compiled once, as a function call,
// instead of being inlined for each element of each kernel.
template <class Op>
struct OutOfLine : Op {
  template <class L, class... Inputs>
  static __device__ __forceinline__ auto Call(const L* parameters,
                                              Inputs... inputs) {
    static_assert(kMaxParameters == 3);
    return Run(parameters[0], parameters[1], parameters[2], inputs...);
  }

  template <class L, class... Inputs>
  static __device__ __noinline__ auto Run(L first, L second, L third,
                                          Inputs... inputs) {
    const L parameters[] = {first, second, third};
    return Op::Call(parameters, inputs...);
  }
};

// Applies op number `args.index` of the op group to packs of kWidth elements.
template <class OpGroup, int kWidth, int kIndex = 0, class L, int kInputs,
          int kOutputs, int N>
__device__ __forceinline__ void Step(const MapSettings& args,
                                     const L (&inputs)[kInputs][N * kWidth],
                                     const bool (&wanted)[N],
                                     L (&results)[kOutputs][N * kWidth]) {
  using Op = typename OpGroup::template Functor<kIndex>;
  if constexpr (kComputesIn<Op, L>) {
    if (OpGroup::kCount == 1 || args.index == kIndex) {
      // An op that takes only floats, and is not tuned for float64, compiles to
      // a lot of code in float64.
      constexpr bool kLong =
          Op::kRules.heavy || (std::is_same_v<L, double> &&
                               Op::kRules.dtypes.bits == kFloatDTypes.bits &&
                               !Op::kRules.tuned.Has(DType::kFloat64));
      return Apply<std::conditional_t<kLong, OutOfLine<Op>, Op>>(
          args, [&](int i, int e) { return inputs[i][e]; },
          [&](int e) { return wanted[e / kWidth]; }, results);
    }
  }
  if constexpr (kIndex + 1 < OpGroup::kCount) {
    Step<OpGroup, kWidth, kIndex + 1>(args, inputs, wanted, results);
  } else {
    __builtin_unreachable();
  }
}

template <class OpGroup, class L, int kWidth>
__global__ void __launch_bounds__(kThreads)
    MapPacks(const __grid_constant__ OpGroupArguments<OpGroup> args) {
  constexpr Needs kGroup = kNeeds<OpGroup>;
  constexpr int kElements = ElementsPerThread(sizeof(L));
  uint32_t offsets[kGroup.outputs + kGroup.inputs][kElements / kWidth];
  bool wanted[kElements / kWidth];
  LocateThread(args, offsets, wanted);
  AwaitPriorKernel();

  L inputs[kGroup.inputs][kElements];
#pragma unroll
  for (int i = 0; i < kGroup.inputs; ++i) {
    const int s = kGroup.outputs + i;
    LoadInput<kWidth>(args.slots[s], args.repeats[s], offsets[s], inputs[i]);
  }
  L results[kGroup.outputs][kElements];
  Step<OpGroup, kWidth>(args, inputs, wanted, results);
#pragma unroll
  for (int s = 0; s < kGroup.outputs; ++s) {
    if (s > 0 && args.slots[s].data == nullptr) break;
    StoreOutput<kGroup.casts_down, kWidth>(args.slots[s], args.dtype,
                                           offsets[s], wanted, results[s]);
  }
}

// The kernel for a dense output, whose packs may span rows. An input that is
// not dense, such as a value for each row or for each channel, is loaded
// element by element.
template <class OpGroup, class L>
__global__ void __launch_bounds__(kThreads)
    MapFlat(const __grid_constant__ OpGroupArguments<OpGroup> args) {
  constexpr Needs kGroup = kNeeds<OpGroup>;
  constexpr int kElements = ElementsPerThread(sizeof(L));
  constexpr int kPacks = kElements / kPackElements;
  uint32_t packs[kPacks];
  bool wanted[kPacks];
  IndexThread(args, (args.count + kPackElements - 1) / kPackElements, packs,
              wanted);
  // The last block may end inside a pack, so it loads and stores single
  // elements throughout.
  const bool ragged =
      (BlockIndex(args) + 1) * kThreads * kElements > args.count;
  const auto element = [&](int e) {
    return packs[e / kPackElements] * kPackElements + e % kPackElements;
  };
  uint32_t elements[kElements];
  for (int e = 0; e < kElements; ++e) {
    elements[e] = min(element(e), args.count - 1);
  }
  uint32_t scattered[kGroup.outputs + kGroup.inputs][kElements];
  args.walker.Locate(elements, scattered);
  uint32_t offsets[kPacks];
  const auto locate = [&](int s) {
    for (int n = 0; n < kPacks; ++n) offsets[n] = packs[n] * args.pack_bytes[s];
  };
  AwaitPriorKernel();

  L inputs[kGroup.inputs][kElements];
#pragma unroll
  for (int i = 0; i < kGroup.inputs; ++i) {
    const int s = kGroup.outputs + i;
    if (args.pack_bytes[s] == 0 || ragged) {
      LoadInput<1>(args.slots[s], false, scattered[s], inputs[i]);
    } else {
      locate(s);
      LoadInput<kPackElements>(args.slots[s], false, offsets, inputs[i]);
    }
  }
  L results[kGroup.outputs][kElements];
  Step<OpGroup, kPackElements>(args, inputs, wanted, results);
  const Slot& out = args.slots[kResultSlot];
  if (ragged) {
    const auto bytes = args.pack_bytes[kResultSlot] / kPackElements;
    bool inside[kElements];
    for (int e = 0; e < kElements; ++e) {
      inside[e] = wanted[e / kPackElements] && element(e) < args.count;
      elements[e] = element(e) * bytes;
    }
    StoreOutput<kGroup.casts_down, 1>(out, args.dtype, elements, inside,
                                      results[0]);
  } else {
    locate(kResultSlot);
    StoreOutput<kGroup.casts_down, kPackElements>(out, args.dtype, offsets,
                                                  wanted, results[0]);
  }
}

template <class OpGroup, class L>
__global__ void __launch_bounds__(kThreads)
    MapTiles(const __grid_constant__ OpGroupArguments<OpGroup> args) {
  constexpr Needs kGroup = kNeeds<OpGroup>;
  constexpr int kElements = ElementsPerThread(sizeof(L));
  // Each column of a tile is padded, so that a warp has few or no bank
  // conflicts in either direction.
  __shared__ L turned[kGroup.inputs][TileArea(sizeof(L)) + kThreads];
  const uint32_t pitch =
      (1U << args.rows.shift) + max(uint32_t{kWarp} >> args.columns.shift, 1U);

  const uint32_t strip = args.columns.tiles.Divide(blockIdx.x);
  const uint32_t plane = args.rows.tiles.Divide(strip);
  const uint32_t left = (blockIdx.x - strip * args.columns.tiles.divisor)
                        << args.columns.shift;
  const uint32_t top = (strip - plane * args.rows.tiles.divisor)
                       << args.rows.shift;
  uint32_t origin[kGroup.outputs + kGroup.inputs][1];
  args.walker.Locate({plane}, origin);

  // The (x, y) of a thread's n-th element. Adjacent threads run along a row or,
  // with `down`, down a column.
  const auto place = [&](int n, bool down) {
    const uint32_t shift = down ? args.rows.shift : args.columns.shift;
    const uint32_t along = threadIdx.x & ((1U << shift) - 1);
    const uint32_t line = (threadIdx.x >> shift) + n * (kThreads >> shift);
    return down ? uint2{line, along} : uint2{along, line};
  };
  const auto locate = [&](int s, bool down, uint32_t (&offsets)[kElements]) {
    for (int n = 0; n < kElements; ++n) {
      const uint2 at = place(n, down);
      offsets[n] =
          origin[s][0] +
          min(left + at.x, args.columns.size - 1) * args.columns.stride[s] +
          min(top + at.y, args.rows.size - 1) * args.rows.stride[s];
    }
  };
  const bool* const turns = args.turns + kGroup.outputs;
  uint32_t offsets[kElements];
  AwaitPriorKernel();
  L inputs[kGroup.inputs][kElements];
#pragma unroll
  for (int i = 0; i < kGroup.inputs; ++i) {
    // With the direction a constant, one coordinate is computed only once.
    if (turns[i]) {
      locate(kGroup.outputs + i, true, offsets);
    } else {
      locate(kGroup.outputs + i, false, offsets);
    }
    LoadInput<1>(args.slots[kGroup.outputs + i], false, offsets, inputs[i]);
  }
  for (int i = 0; i < kGroup.inputs; ++i) {
    for (int n = 0; n < kElements && turns[i]; ++n) {
      turned[i][place(n, true).x * pitch + place(n, true).y] = inputs[i][n];
    }
  }
  __syncthreads();

  bool wanted[kElements];
  for (int n = 0; n < kElements; ++n) {
    const uint2 at = place(n, false);
    wanted[n] = left + at.x < args.columns.size && top + at.y < args.rows.size;
    for (int i = 0; i < kGroup.inputs; ++i) {
      if (turns[i]) inputs[i][n] = turned[i][at.x * pitch + at.y];
    }
  }
  L results[kGroup.outputs][kElements];
  Step<OpGroup, 1>(args, inputs, wanted, results);
#pragma unroll
  for (int s = 0; s < kGroup.outputs; ++s) {
    if (s > 0 && args.slots[s].data == nullptr) break;
    locate(s, false, offsets);
    StoreOutput<kGroup.casts_down, 1>(args.slots[s], args.dtype, offsets,
                                      wanted, results[s]);
  }
}

}  // namespace gemops::cuda

#endif  // GEMOPS_ENGINES_MAP_CUDA_INTERPRETER_CUH_
