// The CUDA elementwise kernels.
//
// Only the vector kernel is compiled for each dtype. The others exist for the
// four register types, and convert by dtypes that they learn at run time: every
// thread takes the same branch, once for all its elements.

#ifndef GEMOPS_OPS_CUDA_ELEMENTWISE_CUH_
#define GEMOPS_OPS_CUDA_ELEMENTWISE_CUH_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "gemops/device/cuda/block.h"
#include "gemops/ops/cuda/elementwise.h"
#include "gemops/ops/cuda/packs.cuh"
#include "gemops/ops/elementwise.h"

namespace gemops::cuda {

using Arguments = ElementwiseArguments;

// Applies Op to N elements, the i-th of which are `a(i)` and `b(i)`.
// `wanted(i)` is false for the spare ones of the last block, which may be
// results by now.
template <class Op, class L, int N, class A, class B, class Wanted>
__device__ __forceinline__ void Apply(const Arguments& args, A a, B b,
                                      Wanted wanted, L (&results)[N]) {
  [[maybe_unused]] bool by_zero = false;
#pragma unroll
  for (int i = 0; i < N; ++i) {
    if constexpr (Op::kInputs == 1) {
      results[i] = Op()(a(i));
    } else if constexpr (Op::kHasParameter) {
      results[i] = Op()(a(i), b(i), BitCast<L>(args.parameter));
    } else {
      results[i] = Op()(a(i), b(i));
      by_zero |=
          Op::kDivides && std::is_integral_v<L> && b(i) == 0 && wanted(i);
    }
  }
  if (by_zero) *args.zero_division = 1;
}

// Finds this thread's N iterations. Those past the end repeat the last one, so
// that only stores need a test.
template <int N>
__device__ __forceinline__ void LocateThread(const Arguments& args,
                                             uint32_t (&offsets)[kSlots][N],
                                             bool (&wanted)[N]) {
  uint32_t indices[N];
  for (int n = 0; n < N; ++n) {
    const uint32_t index = (blockIdx.x * N + n) * kThreads + threadIdx.x;
    wanted[n] = index < args.count;
    indices[n] = min(index, args.count - 1);
  }
  args.walker.Locate(indices, offsets);
}

template <class T>
__device__ __forceinline__ Register<T> LoadSingle(const Slot& slot,
                                                  uint32_t offset) {
  return slot.data != nullptr ? LoadAs<Register<T>, T>(slot.data + offset)
                              : BitCast<Register<T>>(slot.immediate);
}

// With kSingleB, `b` is the same all along a vector, so that what depends on it
// alone is computed once.
template <class Op, class T, bool kSingleB>
__global__ void __launch_bounds__(kThreads)
    MapVectors(const __grid_constant__ Arguments args) {
  // Ints that are known to be narrow are cheaper to divide.
  using L =
      std::conditional_t<Op::kDivides && !lanes::kIsHalf<T>, T, Register<T>>;
  constexpr int kWidth = kPerVector<T>;
  constexpr bool kVectorB = Op::kInputs == 2 && !kSingleB;
  const Slot& out = args.slots[kOutSlot];
  const Slot& a = args.slots[kFirstSlot];
  const Slot& b = args.slots[kSecondSlot];
  constexpr int kVectors = VectorsPerThread(kVectorB);
  uint32_t offsets[kSlots][kVectors];
  bool wanted[kVectors];
  LocateThread(args, offsets, wanted);
  AwaitPriorKernel();

  // Nothing is used until every load has been issued.
  uint4 of_a[kVectors];
  Pack<T, kVectorB ? kWidth : 1> of_b[kVectors] = {};
  const auto load = [&](auto load_a, [[maybe_unused]] auto load_b) {
    for (int n = 0; n < kVectors; ++n) of_a[n] = load_a(offsets[kFirstSlot][n]);
    for (int n = 0; n < kVectors; ++n) {
      const std::byte* from = b.data + offsets[kSecondSlot][n];
      if constexpr (kVectorB) {
        of_b[n] = load_b(from);
      } else if (kSingleB && b.data != nullptr) {
        of_b[n] = LoadPack<T, 1>(from);
      }
    }
  };
  const auto aligned = [](const std::byte* from) {
    return LoadPack<T, kWidth>(from);
  };
  const auto misaligned = [](const std::byte* from) {
    return LoadMisalignedVector<T>(from);
  };
  if (args.repeats[kFirstSlot]) {
    load(
        [&](uint32_t offset) {
          const L single = LoadSingle<T>(a, offset);
          return PackBits<T, kWidth>(
              [&](int) { return BitsAt<T>(Encode<T, 1>(&single), 0); });
        },
        aligned);
  } else if (args.misaligned) {
    load([&](uint32_t offset) { return misaligned(a.data + offset); },
         misaligned);
  } else {
    load([&](uint32_t offset) { return aligned(a.data + offset); }, aligned);
  }

  const auto always = [](int) { return true; };
#pragma unroll
  for (int n = 0; n < kVectors; ++n) {
    if (!wanted[n]) break;
    L results[kWidth];
    Apply<Op>(
        args,
        [&](int e) {
          // A number may have more digits than the vector that repeats it.
          return Op::kInputs == 2 && lanes::kIsHalf<T> && a.data == nullptr
                     ? BitCast<L>(a.immediate)
                     : Decode<L, T>(of_a[n], e);
        },
        [&](int e) {
          return kVectorB || b.data != nullptr
                     ? Decode<L, T>(of_b[n], kVectorB ? e : 0)
                     : BitCast<L>(b.immediate);
        },
        always, results);
    StorePack(Encode<T, kWidth>(results), out.data + offsets[kOutSlot][n]);
  }

  if (blockIdx.x == 0 && threadIdx.x < args.tail) {
    const uint32_t offset = args.count * kVectorBytes + threadIdx.x * sizeof(T);
    L result[1];
    Apply<Op>(
        args,
        [&](int) {
          return LoadSingle<T>(a, args.repeats[kFirstSlot] ? 0 : offset);
        },
        [&](int) { return LoadSingle<T>(b, kVectorB ? offset : 0); }, always,
        result);
    StoreAs<T>(result[0], out.data + offset);
  }
}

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
  if (slot.role == Slot::Role::kImmediate) {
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

template <class Op, int kWidth, class L, int N>
__device__ __forceinline__ void ApplyAndStore(
    const Arguments& args, const L (&inputs)[Op::kInputs][N * kWidth],
    const uint32_t (&offsets)[N], const bool (&wanted)[N]) {
  L results[N * kWidth];
  Apply<Op>(
      args, [&](int i) { return inputs[0][i]; },
      [&](int i) { return inputs[Op::kInputs - 1][i]; },
      [&](int i) { return wanted[i / kWidth]; }, results);
  const Slot& out = args.slots[kOutSlot];
  if (out.dtype != args.dtype) RoundTo(args.dtype, results);
  VisitDType(out.dtype, [&]<class T>(T) {
    if constexpr (Op::kCastsDown || std::is_integral_v<L> ||
                  lanes::kIsFloating<T>) {
      for (int n = 0; n < N; ++n) {
        const auto pack = Encode<T, kWidth>(results + n * kWidth);
        if (wanted[n]) StorePack(pack, out.data + offsets[n]);
      }
    }
  });
}

template <class Op, class L, int kWidth>
__global__ void __launch_bounds__(kThreads)
    MapPacks(const __grid_constant__ Arguments args) {
  constexpr int kElements = ElementsPerThread(DTypeOf<L>());
  uint32_t offsets[kSlots][kElements / kWidth];
  bool wanted[kElements / kWidth];
  LocateThread(args, offsets, wanted);
  AwaitPriorKernel();

  L inputs[Op::kInputs][kElements];
#pragma unroll
  for (int i = 0; i < Op::kInputs; ++i) {
    const int s = kFirstSlot + i;
    LoadInput<kWidth>(args.slots[s], args.repeats[s], offsets[s], inputs[i]);
  }
  ApplyAndStore<Op, kWidth>(args, inputs, offsets[kOutSlot], wanted);
}

template <class Op, class L>
__global__ void __launch_bounds__(kThreads)
    MapTiles(const __grid_constant__ Arguments args) {
  constexpr int kElements = ElementsPerThread(DTypeOf<L>());
  constexpr int kColumns = TileColumns(DTypeOf<L>());
  // The odd pitch spreads a column over all banks.
  __shared__ L turned[Op::kInputs][kColumns][kTileRows + 1];

  const uint32_t strip = args.columns.tiles.Divide(blockIdx.x);
  const uint32_t plane = args.rows.tiles.Divide(strip);
  const uint32_t left =
      (blockIdx.x - strip * args.columns.tiles.divisor) * kColumns;
  const uint32_t top = (strip - plane * args.rows.tiles.divisor) * kTileRows;
  uint32_t origin[kSlots][1];
  args.walker.Locate({plane}, origin);

  // A thread's n-th element as (x, y): threads run along a row, or else down a
  // column.
  const auto place = [](int n, bool down) {
    const uint32_t i = n * kThreads + threadIdx.x;
    return down ? uint2{i / kTileRows, i % kTileRows}
                : uint2{i % kColumns, i / kColumns};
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
  const auto turns = [&](int s) {
    return args.rows.stride[s] != 0 &&
           args.rows.stride[s] < args.columns.stride[s];
  };
  uint32_t offsets[kElements];
  AwaitPriorKernel();
  L inputs[Op::kInputs][kElements];
#pragma unroll
  for (int i = 0; i < Op::kInputs; ++i) {
    locate(kFirstSlot + i, turns(kFirstSlot + i), offsets);
    LoadInput<1>(args.slots[kFirstSlot + i], false, offsets, inputs[i]);
  }
  for (int i = 0; i < Op::kInputs; ++i) {
    for (int n = 0; n < kElements && turns(kFirstSlot + i); ++n) {
      turned[i][place(n, true).x][place(n, true).y] = inputs[i][n];
    }
  }
  __syncthreads();

  bool wanted[kElements];
  for (int n = 0; n < kElements; ++n) {
    const uint2 at = place(n, false);
    wanted[n] = left + at.x < args.columns.size && top + at.y < args.rows.size;
    for (int i = 0; i < Op::kInputs; ++i) {
      if (turns(kFirstSlot + i)) inputs[i][n] = turned[i][at.x][at.y];
    }
  }
  locate(kOutSlot, false, offsets);
  ApplyAndStore<Op, 1>(args, inputs, offsets, wanted);
}

template <class Op>
const Compiled* ElementwiseKernelsOf() {
  static const ElementwiseKernels kKernels = [] {
    ElementwiseKernels kernels = {{&kElementwiseEngine, Op::kDomain}, {}};
    lanes::ForEachDTypeIn<Op::kDomain>([&]<class T>(T, int index) {
      using L = Register<T>;
      const auto set = [&](Access access, void (*kernel)(Arguments)) {
        kernels.by_dtype[index][static_cast<int>(access)] =
            reinterpret_cast<const void*>(kernel);
      };
      set(Access::kVectors, MapVectors<Op, T, false>);
      set(Access::kVectorsBySingle, MapVectors<Op, T, Op::kInputs == 2>);
      set(Access::kPacks, MapPacks<Op, L, kPackElements>);
      set(Access::kTiles, MapTiles<Op, L>);
      set(Access::kElements, MapPacks<Op, L, 1>);
    });
    return kernels;
  }();
  return &kKernels;
}

}  // namespace gemops::cuda

#endif  // GEMOPS_OPS_CUDA_ELEMENTWISE_CUH_
