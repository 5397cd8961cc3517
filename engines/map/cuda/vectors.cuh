// The hot path: a kernel for one op and dtype that moves 16-byte vectors.
//
// An op's conditions are read as aligned runs of bools. Its last input, if it
// has several, is whole vectors or one value for each. Those between are whole
// vectors, unless the arguments say that they repeat.

#ifndef GEMOPS_ENGINES_MAP_CUDA_VECTORS_CUH_
#define GEMOPS_ENGINES_MAP_CUDA_VECTORS_CUH_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "gemops/engines/map/cuda/threads.cuh"
#include "gemops/engines/map/op_group.h"

namespace gemops::cuda {

template <class T>
__device__ __forceinline__ Register<T> LoadSingle(const Slot& slot,
                                                  uint32_t offset) {
  return slot.data != nullptr ? LoadAs<Register<T>, T>(slot.data + offset)
                              : BitCast<Register<T>>(slot.immediate);
}

// With kSingleLast, the last input has one value per vector, so arithmetic that
// depends only on it is done once per vector.
template <class Op, class T, bool kSingleLast>
__global__ void __launch_bounds__(kThreads)
    MapVectors(const __grid_constant__ MapArguments<1 + Op::kInputs> args) {
  // Divides ints in their own type, since the compiler divides narrow ints more
  // cheaply.
  using L = std::conditional_t<Op::kRules.divides && !lanes::kIsHalf<T>, T,
                               Register<T>>;
  using Result = std::conditional_t<Op::kRules.tests, bool, T>;
  constexpr int kWidth = kPerVector<T>;
  constexpr int kConditions = Op::kRules.conditions;
  constexpr int kLast = std::max(Op::kInputs - 1, 1);
  constexpr bool kVectorLast = Op::kInputs > 1 && !kSingleLast;
  constexpr int kVectors = VectorsPerThread(kLast - kConditions + kVectorLast);
  // Whether a scalar operand stays in float32. It is then read from the
  // immediate, since the 16-bit vector that repeats it has lost precision.
  constexpr bool kWide =
      lanes::kIsHalf<T> && Op::kRules.unrounded != Unrounded::kNone;
  const Slot& out = args.slots[kResultSlot];
  const Slot* const in = args.slots + kSourceSlot;
  const bool* const repeats = args.repeats + kSourceSlot;
  uint32_t offsets[1 + Op::kInputs][kVectors];
  bool wanted[kVectors];
  LocateThread(args, offsets, wanted);
  const auto* const at = offsets + kSourceSlot;
  AwaitPriorKernel();

  // Nothing is used until every load has been issued.
  Pack<bool, kWidth> conditions[std::max(kConditions, 1)][kVectors] = {};
  uint4 vectors[kLast][kVectors];
  Pack<T, kVectorLast ? kWidth : 1> last[kVectors] = {};
  for (int i = 0; i < kConditions; ++i) {
    for (int n = 0; n < kVectors; ++n) {
      conditions[i][n] = LoadPack<bool, kWidth>(in[i].data + at[i][n]);
    }
  }
  const auto load = [&](auto load_vector, [[maybe_unused]] auto load_last) {
#pragma unroll
    for (int i = kConditions; i < kLast; ++i) {
      for (int n = 0; n < kVectors; ++n) vectors[i][n] = load_vector(i, n);
    }
    for (int n = 0; n < kVectors; ++n) {
      if constexpr (kVectorLast) {
        last[n] = load_last(kLast, n);
      } else if constexpr (kSingleLast) {
        if (in[kLast].data == nullptr) continue;
        last[n] = LoadPack<T, 1>(in[kLast].data + at[kLast][n]);
      }
    }
  };
  const auto aligned = [&](int i, int n) {
    return LoadPack<T, kWidth>(in[i].data + at[i][n]);
  };
  const auto misaligned = [&](int i, int n) {
    return LoadMisalignedVector<T>(in[i].data + at[i][n]);
  };
  const auto aligned_or_repeated = [&](int i, int n) {
    if (!repeats[i]) return aligned(i, n);
    const L single = LoadSingle<T>(in[i], at[i][n]);
    return PackBits<T, kWidth>(
        [&](int) { return BitsAt<T>(Encode<T, 1>(&single), 0); });
  };
  bool some_repeat = false;
  for (int i = kConditions; i < kLast; ++i) some_repeat |= repeats[i];
  if (some_repeat) {
    load(aligned_or_repeated, aligned);
  } else if (args.misaligned) {
    load(misaligned, misaligned);
  } else {
    load(aligned, aligned);
  }

  const auto always = [](int) { return true; };
#pragma unroll
  for (int n = 0; n < kVectors; ++n) {
    if (!wanted[n]) break;
    const auto input = [&](int i, int e) -> L {
      if (i < kConditions) return Decode<L, bool>(conditions[i][n], e);
      if ((i < kLast ? kWide : kSingleLast) && in[i].data == nullptr) {
        return BitCast<L>(in[i].immediate);
      }
      return i < kLast ? Decode<L, T>(vectors[i][n], e)
                       : Decode<L, T>(last[n], kVectorLast ? e : 0);
    };
    L results[1][kWidth];
    Apply<Op>(args, input, always, results);
    StorePack(Encode<Result, kWidth>(results[0]),
              out.data + offsets[kResultSlot][n]);
  }

  if (blockIdx.x == 0 && threadIdx.x < args.tail) {
    const uint32_t index = args.count * kWidth + threadIdx.x;
    const auto input = [&](int i, int) -> L {
      if (i < kConditions) return LoadAs<L, bool>(in[i].data + index);
      return LoadSingle<T>(in[i], repeats[i] ? 0 : index * sizeof(T));
    };
    L result[1][1];
    Apply<Op>(args, input, always, result);
    StoreAs<Result>(result[0][0], out.data + index * sizeof(Result));
  }
}

}  // namespace gemops::cuda

#endif  // GEMOPS_ENGINES_MAP_CUDA_VECTORS_CUH_
