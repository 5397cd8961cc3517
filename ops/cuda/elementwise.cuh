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

// `wanted` is false for the spare elements of the last block.
template <class Op, class L>
__device__ __forceinline__ L Apply(const Arguments& args, L a, L b,
                                   bool wanted) {
  if constexpr (Op::kInputs == 1) {
    return Op()(a);
  } else {
    if constexpr (Op::kDivides && std::is_integral_v<L>) {
      if (b == 0 && wanted) *args.zero_division = 1;
    }
    return Op()(a, b);
  }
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

template <class Op, class T>
__global__ void __launch_bounds__(kThreads)
    MapVectors(const __grid_constant__ Arguments args) {
  using L = Register<T>;
  constexpr int kWidth = kPerVector<T>;
  constexpr int kLast = Op::kInputs - 1;
  uint32_t offsets[kSlots][kVectorsPerThread];
  bool wanted[kVectorsPerThread];
  LocateThread(args, offsets, wanted);
  AwaitPriorKernel();

  // Nothing is used until every load has been issued.
  uint4 words[Op::kInputs][kVectorsPerThread] = {};
  lanes::BitsOf<T> singles[Op::kInputs][kVectorsPerThread] = {};
  for (int i = 0; i < Op::kInputs; ++i) {
    const int s = kFirstSlot + i;
    for (int n = 0; n < kVectorsPerThread; ++n) {
      const std::byte* from = args.slots[s].data + offsets[s][n];
      if (!args.repeats[s]) {
        words[i][n] = LoadWords<T, kWidth>(from);
      } else if (args.slots[s].role == Slot::Role::kInput) {
        singles[i][n] = BitCast<lanes::BitsOf<T>>(LoadWords<T, 1>(from));
      }
    }
  }

#pragma unroll
  for (int n = 0; n < kVectorsPerThread; ++n) {
    L values[Op::kInputs][kWidth];
    for (int i = 0; i < Op::kInputs; ++i) {
      const Slot& slot = args.slots[kFirstSlot + i];
      if (args.repeats[kFirstSlot + i]) {
        const L single = slot.role == Slot::Role::kInput
                             ? Decode<L, T>(BitCast<Stored<T>>(singles[i][n]))
                             : BitCast<L>(slot.immediate);
        for (L& value : values[i]) value = single;
      } else {
        const auto pack = BitCast<Pack<T, kWidth>>(words[i][n]);
        for (int e = 0; e < kWidth; ++e) {
          values[i][e] = Decode<L, T>(pack.element[e]);
        }
      }
    }
    if (!wanted[n]) break;
    Pack<T, kWidth> result;
#pragma unroll
    for (int e = 0; e < kWidth; ++e) {
      result.element[e] =
          Encode<T>(Apply<Op>(args, values[0][e], values[kLast][e], true));
    }
    StorePack(result, args.slots[kOutSlot].data + offsets[kOutSlot][n]);
  }

  if (blockIdx.x == 0 && threadIdx.x < args.tail) {
    const uint32_t offset = args.count * kVectorBytes + threadIdx.x * sizeof(T);
    L values[Op::kInputs];
    for (int i = 0; i < Op::kInputs; ++i) {
      const Slot& slot = args.slots[kFirstSlot + i];
      values[i] =
          slot.role == Slot::Role::kInput
              ? LoadAs<L, T>(slot.data +
                             (args.repeats[kFirstSlot + i] ? 0 : offset))
              : BitCast<L>(slot.immediate);
    }
    StorePack<T, 1>(
        {Encode<T>(Apply<Op>(args, values[0], values[kLast], true))},
        args.slots[kOutSlot].data + offset);
  }
}

// Rounds or wraps registers to `dtype`, if that is narrower than they are.
template <class L, int N>
__device__ __forceinline__ void RoundTo(DType dtype, L (&values)[N]) {
  VisitDType(dtype, [&]<class T>(T) {
    if constexpr (std::is_same_v<Register<T>, L> && sizeof(T) < sizeof(L)) {
      for (L& value : values) value = Decode<L, T>(Encode<T>(value));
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
            values[n * kWidth + e] = Decode<L, T>(pack.element[e]);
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
#pragma unroll
  for (int i = 0; i < N * kWidth; ++i) {
    results[i] = Apply<Op>(args, inputs[0][i], inputs[Op::kInputs - 1][i],
                           wanted[i / kWidth]);
  }
  const Slot& out = args.slots[kOutSlot];
  if (out.dtype != args.dtype) RoundTo(args.dtype, results);
  VisitDType(out.dtype, [&]<class T>(T) {
    if constexpr (Op::kCastsDown || std::is_integral_v<L> ||
                  lanes::kIsFloating<T>) {
      for (int n = 0; n < N; ++n) {
        Pack<T, kWidth> pack;
        for (int e = 0; e < kWidth; ++e) {
          pack.element[e] = Encode<T>(results[n * kWidth + e]);
        }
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
  AwaitPriorKernel();

  uint32_t offsets[kElements];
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
      set(Access::kVectors, MapVectors<Op, T>);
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
