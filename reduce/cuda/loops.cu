// The CUDA kernels of one reduction kernel; see ops/kernel.bzl.

#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "gemops/ops/cuda/packs.cuh"
#include "gemops/reduce/cuda/engine.h"

namespace gemops {
namespace lanes {
namespace {
#include "gemops/reduce/reducer-inl.h"
#include GEMOPS_ARITHMETIC
}  // namespace
}  // namespace lanes

namespace cuda {
namespace {

using lanes::MergePartials;
using lanes::Partial;
using Arguments = FoldArguments;

// An op's types and arithmetic for one dtype.
template <class Op, class T>
struct Reading {
  using Lane = Register<typename Op::template Lane<T>>;
  using Total = Register<typename Op::template Total<T>>;
  using Result = Partial<Total, uint32_t>;
  template <int kWidth>
  using Item = Words<sizeof(T) * kWidth>;

  static constexpr Lane kIdentity = Op::template kIdentity<Lane>;

  static __device__ Result Nothing() { return {Total(kIdentity), 0}; }

  // Element `e` of an item.
  template <class W>
  static __device__ __forceinline__ Lane Lift(const W& item, int e) {
    using Element = typename Op::template Element<T>;
    const auto pack = BitCast<Pack<Element, sizeof(W) / sizeof(T)>>(item);
    if constexpr (std::is_unsigned_v<Lane>) {
      return Op::template Lift<T>(pack.element[e]);
    } else {
      return Op::template Lift<T>(Decode<Lane, Element>(pack.element[e]));
    }
  }

  static __device__ __forceinline__ Lane LoadOne(const std::byte* from) {
    return Lift(LoadWords<T, 1>(from), 0);
  }

  // Issues the loads of those of N items that exist.
  template <int kWidth, int N>
  static __device__ __forceinline__ void Load(const Arguments& args,
                                              const std::byte* data,
                                              const uint32_t (&indices)[N],
                                              uint32_t count,
                                              Item<kWidth> (&items)[N]) {
    int64_t offsets[1][N];
    args.reduced.Locate(indices, offsets);
    const auto load = [&]<class Source>(Source) {
      Item<kWidth>* item = items;
      for (int n = 0; n < N; ++n) {
        if (indices[n] >= count) continue;
        const std::byte* from = data + offsets[0][n];
        if constexpr (std::is_same_v<Source, T>) {
          item[n] = LoadWords<T, kWidth>(from);
        } else {
          item[n] = BitCast<Item<1>>(
              Encode<T>(LoadAs<Register<Source>, Source>(from)));
        }
      }
    };
    if constexpr (Op::kConverts && kWidth == 1) {
      VisitDType(args.slots[kFirstSlot].dtype, load);
    } else {
      load(T{});
    }
  }

  // Merges in an element that comes after all that `result` has seen.
  static __device__ __forceinline__ void Step(Result& result, Lane lane,
                                              uint32_t index) {
    if constexpr (Op::kFindsIndex) {
      if (Op::Beats(lane, result.value)) result = {lane, index};
    } else {
      result.value = Op::Merge(result.value, Total(lane));
    }
  }
};

// Merges the results of each 1 << shift adjacent threads into the first's.
template <class Op, class Result>
__device__ __forceinline__ Result MergeGroup(Result result, uint32_t shift) {
  const auto merge_lanes = [&](uint32_t lanes) {
#pragma unroll 1
    for (uint32_t apart = lanes / 2; apart > 0; apart /= 2) {
      Result other = {__shfl_xor_sync(~0U, result.value, apart), 0};
      if (Op::kFindsIndex)
        other.index = __shfl_xor_sync(~0U, result.index, apart);
      result = MergePartials<Op>(result, other);
    }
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

template <class Op, class Total>
__device__ __forceinline__ void WriteOutput(const Arguments& args,
                                            uint32_t output, Total total,
                                            int64_t index) {
  int64_t at[kSlots][1];
  args.kept.Locate({output}, at);
  if constexpr (std::is_same_v<Total, double> && !Op::kFindsIndex) {
    if (args.finish == Finish::kMean) total /= args.count;
  }
  if (std::byte* values = args.slots[kOutSlot].data) {
    VisitDType(args.slots[kOutSlot].dtype, [&]<class T>(T) {
      if constexpr (std::is_integral_v<Total> != lanes::kIsFloating<T>) {
        StorePack<T, 1>({Encode<T>(total)}, values + at[kOutSlot][0]);
      }
    });
  }
  if constexpr (Op::kFindsIndex) {
    StorePack<int64_t, 1>({index},
                          args.slots[kSecondSlot].data + at[kSecondSlot][0]);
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

// Hands on a block's result for one output.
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
  int64_t at[kSlots][1];
  args.kept.Locate({output}, at);
  return args.slots[kFirstSlot].data + at[kFirstSlot][0];
}

template <class Op, class T, int kWidth>
__global__ void __launch_bounds__(kThreads, kResidentBlocks)
    FoldRows(const __grid_constant__ Arguments args) {
  using R = Reading<Op, T>;
  using Lane = typename R::Lane;
  using Item = typename R::template Item<kWidth>;
  constexpr int kLoads = LoadsInFlight(kWidth);

  const uint32_t group = 1U << args.group_shift;
  const uint32_t member = threadIdx.x & (group - 1);
  const uint32_t batch = args.splits.Divide(blockIdx.x);
  const uint32_t split = blockIdx.x - batch * args.splits.divisor;
  const uint32_t output = batch * (kThreads >> args.group_shift) +
                          (threadIdx.x >> args.group_shift);
  const std::byte* data = InputOf(args, output);
  uint32_t items = output < args.outputs ? args.items : 0;
  AwaitPriorKernel();

  // A run at any alignment has a few elements before and after its vectors.
  uint32_t head = 0;
  Lane before = R::kIdentity;
  Lane after = R::kIdentity;
  if (kWidth > 1 && args.length != 0 && items != 0) {
    head = -reinterpret_cast<uintptr_t>(data) % kVectorBytes / sizeof(T);
    items = (args.length - head) / kWidth;
    const uint32_t last = head + items * kWidth + member;
    if (split == 0 && member < head)
      before = R::LoadOne(data + member * sizeof(T));
    if (split == 0 && last < args.length)
      after = R::LoadOne(data + last * sizeof(T));
    data += head * sizeof(T);
  }

  // To find an index, a thread notes only its winning item, and searches that
  // afterwards.
  typename R::Result result = R::Nothing();
  [[maybe_unused]] Item winner = {};
  [[maybe_unused]] bool won = false;
  const uint32_t round = group * kLoads;
  for (uint32_t first = split * round + member; first < items;
       first += round * args.splits.divisor) {
    uint32_t indices[kLoads];
    for (int n = 0; n < kLoads; ++n) indices[n] = first + n * group;
    Item loaded[kLoads];
    R::template Load<kWidth>(args, data, indices, items, loaded);

    [[maybe_unused]] Lane of_round = R::kIdentity;
#pragma unroll
    for (int n = 0; n < kLoads; ++n) {
      if (indices[n] >= items) continue;
      Lane lane = R::Lift(loaded[n], 0);
      for (int e = 1; e < kWidth; ++e)
        lane = Op::Merge(lane, R::Lift(loaded[n], e));
      if constexpr (!Op::kFindsIndex) {
        of_round = Op::Merge(of_round, lane);
      } else if (Op::Beats(lane, result.value)) {
        result = {lane, head + indices[n] * kWidth};
        winner = loaded[n];
        won = true;
      }
    }
    if constexpr (!Op::kFindsIndex) R::Step(result, of_round, 0);
  }
  if constexpr (Op::kFindsIndex && kWidth > 1) {
    if (won) {
      const uint32_t start = result.index;
      result.value = R::Lift(winner, 0);
      for (int e = 1; e < kWidth; ++e)
        R::Step(result, R::Lift(winner, e), start + e);
    }
  }
  if (kWidth > 1 && args.length != 0) {
    result = MergePartials<Op>(result, {typename R::Total(before), member});
    R::Step(result, after, head + items * kWidth + member);
  }

  result = MergeGroup<Op>(result, args.group_shift);
  if (member == 0 && output < args.outputs)
    Deliver<Op>(args, output, split, result);
}

template <class Op, class T>
__global__ void __launch_bounds__(kThreads, kResidentBlocks)
    FoldShortRows(const __grid_constant__ Arguments args) {
  using R = Reading<Op, T>;
  constexpr int kLoads = kShortRowTileBytes / kVectorBytes / kThreads;
  __shared__ uint4 vectors[kShortRowTileBytes / kVectorBytes + 1];

  const uint32_t first_row = blockIdx.x * args.rows_per_block;
  const uint32_t rows = min(args.rows_per_block, args.outputs - first_row);
  const uint32_t row_bytes = args.length * sizeof(T);
  const std::byte* data =
      args.slots[kFirstSlot].data + uint64_t{first_row} * row_bytes;

  // The copy keeps the rows' alignment, so that whole vectors stay whole.
  const uint32_t skew = reinterpret_cast<uintptr_t>(data) % kVectorBytes;
  std::byte* tile = reinterpret_cast<std::byte*>(vectors) + skew;
  const uint32_t bytes = rows * row_bytes;
  const uint32_t head = min(-skew % kVectorBytes, bytes);
  const uint32_t tail = bytes - (bytes - head) % kVectorBytes;
  AwaitPriorKernel();

  uint4 loaded[kLoads];
  const auto at = [&](int n) {
    return head + (n * kThreads + threadIdx.x) * kVectorBytes;
  };
  for (int n = 0; n < kLoads; ++n) {
    if (at(n) < tail) loaded[n] = LoadWords<T, kPerVector<T>>(data + at(n));
  }
  uint32_t edge = threadIdx.x * sizeof(T);
  if (edge >= head) edge += tail - head;
  if (edge < bytes) StorePack(LoadPack<T, 1>(data + edge), tile + edge);
  for (int n = 0; n < kLoads; ++n) {
    if (at(n) < tail) *reinterpret_cast<uint4*>(tile + at(n)) = loaded[n];
  }
  __syncthreads();

  const uint32_t group = 1U << args.group_shift;
  const uint32_t member = threadIdx.x & (group - 1);
  for (uint32_t top = 0; top < rows; top += kThreads >> args.group_shift) {
    const uint32_t row = top + (threadIdx.x >> args.group_shift);
    const uint32_t length = row < rows ? args.length : 0;
    typename R::Result result = R::Nothing();
    [[maybe_unused]] typename R::Lane of_share = R::kIdentity;
#pragma unroll 4
    for (uint32_t i = member; i < length; i += group) {
      const auto lane = R::LoadOne(tile + row * row_bytes + i * sizeof(T));
      if constexpr (Op::kFindsIndex) {
        R::Step(result, lane, i);
      } else {
        of_share = Op::Merge(of_share, lane);
      }
    }
    if constexpr (!Op::kFindsIndex) result.value = of_share;
    result = MergeGroup<Op>(result, min(args.group_shift, 5U));
    if (member == 0 && row < rows) {
      WriteOutput<Op>(args, first_row + row, result.value, result.index);
    }
  }
}

template <class Op, class T, int kWidth>
__global__ void __launch_bounds__(kThreads, kResidentBlocks)
    FoldColumns(const __grid_constant__ Arguments args) {
  using R = Reading<Op, T>;
  using Result = typename R::Result;
  constexpr int kLoads = LoadsInFlight(kWidth);

  const uint32_t y = args.across.Divide(threadIdx.x);
  const uint32_t x = threadIdx.x - y * args.across.divisor;
  const uint32_t down = args.across.Divide(kThreads);
  const uint32_t tile = args.splits.Divide(blockIdx.x);
  const uint32_t split = blockIdx.x - tile * args.splits.divisor;
  const uint32_t first_output = tile * args.period.divisor;
  const bool active =
      y < down && (args.joined > 1 || first_output + x * kWidth < args.outputs);
  const uint32_t items = active ? args.items : 0;
  const std::byte* data = InputOf(args, first_output + x * kWidth);
  AwaitPriorKernel();

  Result results[kWidth];
  for (Result& result : results) result = R::Nothing();
  const uint32_t round = down * kLoads;
  for (uint32_t first = split * round + y; first < items;
       first += round * args.splits.divisor) {
    uint32_t indices[kLoads];
    for (int n = 0; n < kLoads; ++n) indices[n] = first + n * down;
    typename R::template Item<kWidth> loaded[kLoads];
    R::template Load<kWidth>(args, data, indices, items, loaded);

    [[maybe_unused]] typename R::Lane of_round[kWidth];
#pragma unroll
    for (int n = 0; n < kLoads; ++n) {
      if (n > 0 && indices[n] >= items) continue;
      for (int e = 0; e < kWidth; ++e) {
        const auto lane = R::Lift(loaded[n], e);
        if constexpr (Op::kFindsIndex) {
          R::Step(results[e], lane, indices[n]);
        } else {
          of_round[e] = n == 0 ? lane : Op::Merge(of_round[e], lane);
        }
      }
    }
    if constexpr (!Op::kFindsIndex) {
      for (int e = 0; e < kWidth; ++e) R::Step(results[e], of_round[e], 0);
    }
  }

  // The block's results form a matrix with a column for each output.
  __shared__ typename R::Total totals[kThreads * kWidth];
  __shared__ uint32_t indices[Op::kFindsIndex ? kThreads * kWidth : 1];
  const auto get = [&](uint32_t i) {
    return Result{totals[i], Op::kFindsIndex ? indices[i] : 0};
  };
  const auto put = [&](uint32_t i, Result result) {
    totals[i] = result.value;
    if constexpr (Op::kFindsIndex) indices[i] = result.index;
  };
  if (kWidth > 1 && args.joined > 1) {
    for (int e = 0; e < kWidth; ++e) {
      const uint32_t column = x * kWidth + e;
      if (column < args.tail && y == 0 && split == 0) {
        const uint64_t skipped =
            uint64_t{args.items} * args.across.divisor * kWidth;
        R::Step(results[e], R::LoadOne(data + (skipped + e) * sizeof(T)),
                args.items);
      }
      results[e].index =
          results[e].index * args.joined + args.period.Divide(column);
    }
  }
  for (int e = 0; e < kWidth; ++e) put(threadIdx.x * kWidth + e, results[e]);
  __syncthreads();

  const uint32_t period = args.period.divisor;
  for (uint32_t rows = down * args.joined; rows > 1; rows -= rows / 2) {
    const uint32_t later = (rows - rows / 2) * period;
    for (uint32_t i = threadIdx.x; i < rows / 2 * period; i += kThreads) {
      put(i, MergePartials<Op>(get(i), get(later + i)));
    }
    __syncthreads();
  }
  for (uint32_t i = threadIdx.x; i < min(period, args.outputs - first_output);
       i += kThreads) {
    Deliver<Op>(args, first_output + i, split, get(i));
  }
}

template <class Op, class Total>
__global__ void __launch_bounds__(kThreads)
    FoldPartials(const __grid_constant__ Arguments args) {
  const uint32_t group = 1U << args.group_shift;
  const uint32_t member = threadIdx.x & (group - 1);
  const uint32_t output = blockIdx.x * (kThreads >> args.group_shift) +
                          (threadIdx.x >> args.group_shift);
  const uint32_t count = output < args.outputs ? args.partials_per_output : 0;
  AwaitPriorKernel();

  Partial<Total, int64_t> result = {Op::template kIdentity<Total>, 0};
#pragma unroll 4
  for (uint32_t i = member; i < count; i += group) {
    result = MergePartials<Op, Total, int64_t>(
        result, SavedFor<Total>(args, output)[i]);
  }
  result = MergeGroup<Op>(result, args.group_shift);
  if (member == 0 && count != 0)
    WriteOutput<Op>(args, output, result.value, result.index);
}

template <class Op>
FoldKernels KernelsOf() {
  FoldKernels kernels = {{&kFoldEngine, Op::kDomain}, {}};
  lanes::ForEachDTypeIn<Op::kDomain>([&]<class T>(T, int index) {
    const auto set = [&](Sweep sweep, void (*kernel)(Arguments)) {
      kernels.by_dtype[index][static_cast<int>(sweep)] =
          reinterpret_cast<const void*>(kernel);
    };
    set(Sweep::kRowVectors, FoldRows<Op, T, kPerVector<T>>);
    set(Sweep::kRowElements, FoldRows<Op, T, 1>);
    set(Sweep::kShortRows, FoldShortRows<Op, T>);
    set(Sweep::kColumnVectors, FoldColumns<Op, T, ColumnWidth(DTypeOf<T>())>);
    set(Sweep::kColumnElements, FoldColumns<Op, T, 1>);
    set(Sweep::kPartials, FoldPartials<Op, typename Reading<Op, T>::Total>);
  });
  return kernels;
}

}  // namespace
}  // namespace cuda

namespace compiled {
const Compiled* GEMOPS_ENTRY() {
  static const cuda::FoldKernels kKernels =
      cuda::KernelsOf<lanes::GEMOPS_FUNCTOR>();
  return &kKernels;
}
}  // namespace compiled
}  // namespace gemops
