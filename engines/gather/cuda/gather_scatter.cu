// The gather and scatter kernels, in which each thread reads or writes the
// table directly.

#include <bit>
#include <cstdint>
#include <type_traits>

#include "gemops/device/cuda/bad_index.cuh"
#include "gemops/device/dtype_set.h"
#include "gemops/engines/gather/cuda/kernels.h"
#include "gemops/engines/gather/cuda/loads.cuh"

namespace gemops::index {
namespace {

using cuda::kThreads;
using cuda::Pack;

// The addresses of a thread's packs. A pack past the end repeats a valid one's
// address, and is not `wanted`. A pack is `found` if it is wanted and its index
// is neither out of range nor skipped.
template <bool kInRows>
struct Places {
  static constexpr int kItems = kInRows ? kRowItems : kGatherItems;
  static constexpr int kIndices = kInRows ? 1 : kItems;

  __device__ explicit Places(const GatherArguments& args) {
    uint32_t numbers[kIndices];
    for (int n = 0; n < kIndices; ++n) {
      const uint32_t own = (blockIdx.x * kIndices + n) * kThreads + threadIdx.x;
      wanted[n] = own < args.count;
      numbers[n] = min(own, args.count - 1);
    }
    int64_t offsets[kGatherSlots][kIndices];
    args.walker.Locate(numbers, offsets);
    cuda::AwaitPriorKernel();
    int64_t indices[kIndices];
    for (int n = 0; n < kIndices; ++n) {
      indices[n] = LoadIndex(args.indices, offsets[kIndexSlot][n]);
    }
    bool is_bad = false;
    for (int n = 0; n < kIndices; ++n) {
      const int64_t position = args.indices.bounds.PositionOf(indices[n]);
      is_bad |= position < 0;
      dense[n] = offsets[kDenseSlot][n];
      table[n] = args.table + offsets[kTableSlot][n] +
                 position * args.indices.bounds.stride;
      found[n] = wanted[n] && position >= 0 && position != args.rules.skipped;
    }
    if (is_bad) cuda::ReportBadIndex(args.indices.bad_index);
    if constexpr (kInRows) SpreadAlongRow(args, numbers[0]);
  }

  __device__ void SpreadAlongRow(const GatherArguments& args, uint32_t number) {
    const uint32_t group_size = args.group_size.divisor;
    const uint32_t lane = number - args.group_size.Divide(number) * group_size;
    const auto& strides = args.walker.axes[0].stride;
    for (int n = 1; n < kItems; ++n) {
      const bool is_inside = lane + n * group_size < args.packs;
      wanted[n] = wanted[0] && is_inside;
      found[n] = found[0] && is_inside;
      dense[n] =
          dense[n - 1] + (is_inside ? group_size * strides[kDenseSlot] : 0);
      table[n] = table[n - 1] + group_size * strides[kTableSlot];
    }
  }

  int64_t dense[kItems];
  std::byte* table[kItems];
  bool wanted[kItems];
  bool found[kItems];
};

template <int kBytes, bool kInRows = false>
__global__ void __launch_bounds__(kThreads)
    GatherPacks(const __grid_constant__ GatherArguments args) {
  constexpr int kItems = Places<kInRows>::kItems;
  const Places<kInRows> places(args);
  Pack<uint8_t, kBytes> packs[kItems] = {};
  for (int n = 0; n < kItems; ++n) {
    if (!places.found[n]) continue;
    packs[n] = cuda::LoadPack<uint8_t, kBytes>(places.table[n]);
  }
  for (int n = 0; n < kItems; ++n) {
    if (!places.wanted[n]) continue;
    cuda::StorePack(packs[n], args.dense.data + places.dense[n]);
  }
}

template <class T, int kWidth, bool kInRows, class Put>
__device__ __forceinline__ void ScatterPacks(const GatherArguments& args,
                                             Put put) {
  constexpr int kItems = Places<kInRows>::kItems;
  const Places<kInRows> places(args);
  Pack<T, kWidth> packs[kItems];
  if (args.streams) {
    for (int n = 0; n < kItems; ++n) {
      packs[n] = cuda::LoadStreaming(reinterpret_cast<const Pack<T, kWidth>*>(
          args.dense.data + places.dense[n]));
    }
  } else {
    for (int n = 0; n < kItems; ++n) {
      packs[n] = LoadSource<T, kWidth>(args.dense, places.dense[n]);
    }
  }
#pragma unroll
  for (int n = 0; n < kItems; ++n) {
    if (places.found[n]) put(packs[n], places.table[n]);
  }
}

// The minimum resident blocks per multiprocessor for a scatter, which limits
// the registers per thread. It is the highest count at which the kernels do not
// spill.
constexpr int ScatterBlocks(int pack_bytes, bool in_rows = false) {
  const bool holds_more = in_rows || pack_bytes == cuda::kVectorBytes;
  return cuda::ResidentBlocks(holds_more ? 4 : 5);
}

template <int kBytes, bool kInRows = false>
__global__ void __launch_bounds__(kThreads, ScatterBlocks(kBytes, kInRows))
    ReplacePacks(const __grid_constant__ GatherArguments args) {
  ScatterPacks<uint8_t, kBytes, kInRows>(
      args, [](const auto& pack, std::byte* to) { cuda::StorePack(pack, to); });
}

// The types that CUDA's atomics take for a T: AtomicBits for atomicCAS, and
// AtomicNumber for atomicAdd.
using AtomicLong = unsigned long long;  // NOLINT(google-runtime-int)
template <class T>
using AtomicBits =
    std::conditional_t<sizeof(T) == 8, AtomicLong, lanes::BitsOf<T>>;
template <class T>
using AtomicNumber = std::conditional_t<
    lanes::kIsHalf<T>,
    std::conditional_t<std::is_same_v<T, Float16>, __half, __nv_bfloat16>,
    std::conditional_t<std::is_integral_v<T>, AtomicBits<T>, T>>;

template <class T>
using AtomicPair =
    std::conditional_t<std::is_same_v<T, Float16>, __half2, __nv_bfloat162>;

// A GPU adds a pair of 16-bit floats in one atomic step, but a single one only
// in a loop of them. So this adds -0 to the other element of the pair, which
// keeps its value. Returns false, having added nothing, if that element may not
// be the table's.
template <class T>
__device__ __forceinline__ bool AddInPair(const GatherArguments& args,
                                          Pack<T, 1> term, std::byte* to) {
  const auto is_second = static_cast<int>(reinterpret_cast<uintptr_t>(to) & 2);
  std::byte* const pair = to - is_second;
  if (pair < args.table || pair + 4 > args.table + args.dense_table_bytes) {
    return false;
  }
  const uint32_t bits = cuda::BitCast<uint16_t>(term);
  const uint32_t both =
      is_second != 0 ? bits << 16 | 0x8000 : 0x80000000 | bits;
  atomicAdd(reinterpret_cast<AtomicPair<T>*>(pair),
            reinterpret_cast<const AtomicPair<T>&>(both));
  return true;
}

template <class T>
__device__ void CombineAtomically(Combine combine, Pack<T, 1> next,
                                  std::byte* to) {
  if constexpr (!std::is_same_v<T, int16_t>) {
    if (combine == Combine::kSum) {
      atomicAdd(reinterpret_cast<AtomicNumber<T>*>(to),
                cuda::BitCast<AtomicNumber<T>>(next));
      return;
    }
  }
  using L = cuda::Register<T>;
  auto* const place = reinterpret_cast<AtomicBits<T>*>(to);
  AtomicBits<T> seen = *static_cast<volatile AtomicBits<T>*>(place);
  while (true) {
    const L total =
        Combined(combine, cuda::Decode<L, T>(seen), cuda::Decode<L, T>(next));
    const auto bits = cuda::BitCast<AtomicBits<T>>(cuda::Encode<T, 1>(&total));
    if (bits == seen) return;
    const AtomicBits<T> found = atomicCAS(place, seen, bits);
    if (found == seen) return;
    seen = found;
  }
}

template <class T>
__device__ __forceinline__ void AddVector(uint4 terms, std::byte* to) {
  if constexpr (cuda::kArchitecture < 90) {
    // A pair of halves, or one float32.
    using Word = std::conditional_t<lanes::kIsHalf<T>, AtomicPair<T>, float>;
    for (int i = 0; i < 4; ++i) {
      atomicAdd(reinterpret_cast<Word*>(to) + i,
                cuda::BitCast<Word>(cuda::BitsAt<uint32_t>(terms, i)));
    }
  } else {
    if constexpr (std::is_same_v<T, Float16>) {
      cuda::AtomicAddFloat16x8(to, terms);
    } else if constexpr (std::is_same_v<T, BFloat16>) {
      cuda::AtomicAddBFloat16x8(to, terms);
    } else {
      cuda::AtomicAddFloat32x4(to, terms);
    }
  }
}

template <class T, int kWidth>
__global__ void __launch_bounds__(kThreads, ScatterBlocks(sizeof(T) * kWidth))
    AccumulatePacks(const __grid_constant__ GatherArguments args) {
  using L = cuda::Register<T>;
  const L scale = cuda::BitCast<lanes::LaneFor<T>>(args.rules.scale);
  ScatterPacks<T, kWidth, false>(
      args, [&](Pack<T, kWidth> pack, std::byte* to) {
        if (scale != 1) {
          L terms[kWidth];
          for (int e = 0; e < kWidth; ++e) {
            terms[e] = lanes::Mul(cuda::Decode<L, T>(pack, e), scale);
          }
          pack = cuda::Encode<T, kWidth>(terms);
        }
        if constexpr (kWidth == 1) {
          if constexpr (lanes::kIsHalf<T>) {
            if (AddInPair<T>(args, pack, to)) return;
          }
          CombineAtomically<T>(args.rules.combine, pack, to);
        } else {
          AddVector<T>(pack, to);
        }
      });
}

__global__ void __launch_bounds__(kThreads)
    JoinIndices(const __grid_constant__ JoinArguments args) {
  const uint32_t own[] = {blockIdx.x * kThreads + threadIdx.x};
  int64_t offsets[kMaxSlots - 1][1];
  args.walker.Locate(own, offsets);
  cuda::AwaitPriorKernel();
  if (own[0] >= args.count) return;
  int64_t offset = args.origin;
  bool is_bad = false;
#pragma unroll
  for (int s = 0; s < kMaxSlots - 1; ++s) {
    if (s == args.inputs) break;
    const Indices& each = args.indices[s];
    const int64_t position =
        each.bounds.PositionOf(LoadIndex(each, offsets[s][0]));
    is_bad |= position < 0;
    offset += position * each.bounds.stride;
  }
  args.out[own[0]] = is_bad ? -1 : offset;
}

using Kernel = void (*)(GatherArguments);

// Each array of kernels is indexed by the base-2 logarithm of `pack_bytes`.
const void* Choose(
    int pack_bytes, bool in_rows, const Kernel (&apart)[5],
    const Kernel (&along_rows)[std::bit_width(unsigned{kWidestRowPack})]) {
  const int i = std::countr_zero<unsigned>(pack_bytes);
  return reinterpret_cast<const void*>(in_rows ? along_rows[i] : apart[i]);
}

}  // namespace

const void* GatherKernel(int pack_bytes, bool in_rows) {
  return Choose(
      pack_bytes, in_rows,
      {GatherPacks<1>, GatherPacks<2>, GatherPacks<4>, GatherPacks<8>,
       GatherPacks<16>},
      {GatherPacks<1, true>, GatherPacks<2, true>, GatherPacks<4, true>});
}

const void* ReplaceKernel(int pack_bytes, bool in_rows) {
  return Choose(
      pack_bytes, in_rows,
      {ReplacePacks<1>, ReplacePacks<2>, ReplacePacks<4>, ReplacePacks<8>,
       ReplacePacks<16>},
      {ReplacePacks<1, true>, ReplacePacks<2, true>, ReplacePacks<4, true>});
}

const void* AccumulateKernel(DType dtype, bool vectors) {
  return VisitDType(dtype, [&]<class T>(T) {
    Kernel kernel = nullptr;
    if constexpr (sizeof(T) > 1) kernel = AccumulatePacks<T, 1>;
    if constexpr (kModelDTypes.Has(DTypeOf<T>())) {
      if (vectors) kernel = AccumulatePacks<T, cuda::kPerVector<T>>;
    }
    return reinterpret_cast<const void*>(kernel);
  });
}

const void* JoinKernel() { return reinterpret_cast<const void*>(JoinIndices); }

}  // namespace gemops::index
