// The kernels of a sorted scatter: those that make the keys before the sort,
// and those that reduce each segment after it.

#include <cstdint>

#include "gemops/device/cuda/bad_index.cuh"
#include "gemops/engines/gather/cuda/kernels.h"
#include "gemops/engines/gather/cuda/loads.cuh"

namespace gemops::index {
namespace {

constexpr int kInFlight = 4;

__global__ void __launch_bounds__(cuda::kThreads)
    WriteKeys(const __grid_constant__ KeyArguments args) {
  const uint32_t own[] = {blockIdx.x * cuda::kThreads + threadIdx.x};
  int64_t at[2][1];
  args.walker.Locate(own, at);
  cuda::AwaitPriorKernel();
  if (own[0] >= args.entries.count) return;
  int64_t position =
      args.indices.bounds.PositionOf(LoadIndex(args.indices, at[0][0]));
  if (position < 0) cuda::ReportBadIndex(args.indices.bad_index);
  if (position < 0 || position == args.skipped) {
    position = args.indices.bounds.size;
  }
  args.entries.keys[own[0]] = at[1][0] << args.entries.position_bits | position;
  args.entries.numbers[own[0]] = own[0];
}

// Reduces segments for the one pack of columns that this thread owns.
template <class T, int kWidth>
class SegmentReducer {
 public:
  using L = cuda::Register<T>;
  struct alignas(sizeof(L) * kWidth < 16 ? sizeof(L) * kWidth : 16) Total {
    L lane[kWidth];
  };

  __device__ explicit SegmentReducer(const SegmentArguments& args)
      : args_(args) {
    const uint32_t band = args.strips.Divide(blockIdx.x);
    const uint32_t strip = blockIdx.x - band * args.strips.divisor;
    const uint32_t depth = threadIdx.x >> args.group_shift;
    pack_ = ((strip - depth) << args.group_shift) + threadIdx.x;
    row_ = band * (kSegmentThreads >> args.group_shift) + depth;
    args.column_walker.Locate({pack_}, column_);
    cuda::AwaitPriorKernel();
  }

  __device__ bool has_columns() const { return pack_ < args_.packs; }
  __device__ uint32_t row() const { return row_; }

  __device__ Total* TotalAt(int level, uint32_t run) const {
    return reinterpret_cast<Total*>(args_.totals[level]) +
           size_t{run} * args_.packs + pack_;
  }

  // The table address of sorted entry number `entry`, or null if it writes
  // nothing.
  __device__ std::byte* PlaceOf(uint32_t entry) const {
    const int64_t position = args_.entries.keys[entry] &
                             ((uint64_t{1} << args_.entries.position_bits) - 1);
    if (position == args_.bounds.size) return nullptr;
    int64_t at[2][1];
    args_.entry_walker.Locate({args_.entries.numbers[entry]}, at);
    return args_.table + at[kTableSlot][0] + column_[kTableSlot][0] +
           position * args_.bounds.stride;
  }

  __device__ Total Start(const std::byte* self = nullptr) const {
    cuda::Pack<T, kWidth> pack = {};
    if (self != nullptr) pack = cuda::LoadPack<T, kWidth>(self);
    Total total;
    for (int e = 0; e < kWidth; ++e) {
      total.lane[e] = self != nullptr
                          ? cuda::Decode<L, T>(pack, e)
                          : IdentityOf<lanes::LaneFor<T>>(args_.rules.combine);
    }
    return total;
  }

  // Combines runs [first, last) of a level of the tree into `total`. The runs
  // of level 0 are single entries.
  __device__ void Take(int level, uint32_t first, uint32_t last,
                       Total& total) const {
    if (level == 0) return TakeEntries(first, last, total);
#pragma unroll kInFlight
    for (uint32_t run = first; run < last; ++run) {
      const Total next = *TotalAt(level, run);
      for (int e = 0; e < kWidth; ++e) {
        total.lane[e] =
            Combined(args_.rules.combine, total.lane[e], next.lane[e]);
      }
    }
  }

  // Combines entries [begin, end) into `total`, using the highest levels of the
  // tree that fit the range.
  __device__ void TakeSegment(uint32_t begin, uint32_t end,
                              Total& total) const {
    while (begin < end) {
      const int bits =
          min(__ffs(begin | 1U << 31) - 1, 31 - __clz(end - begin));
      const int level = min(bits / kLevelBits, args_.levels);
      const int shift = level * kLevelBits;
      uint32_t last = end >> shift;
      if (level < args_.levels) {
        last = min(last, ((begin >> shift >> kLevelBits) + 1) << kLevelBits);
      }
      Take(level, begin >> shift, last, total);
      begin = last << shift;
    }
  }

 private:
  __device__ void TakeEntries(uint32_t first, uint32_t last,
                              Total& total) const {
    // NOLINTNEXTLINE(*-char-misuse): an int8 is a number.
    const L scale = cuda::BitCast<lanes::LaneFor<T>>(args_.rules.scale);
#pragma unroll 1
    for (; first < last; first += kInFlight) {
      uint32_t numbers[kInFlight];
      for (int n = 0; n < kInFlight; ++n) {
        numbers[n] = args_.entries.numbers[min(first + n, last - 1)];
      }
      int64_t at[2][kInFlight];
      args_.entry_walker.Locate(numbers, at);
      cuda::Pack<T, kWidth> packs[kInFlight];
      for (int n = 0; n < kInFlight; ++n) {
        packs[n] = LoadSource<T, kWidth>(
            args_.dense, at[kDenseSlot][n] + column_[kDenseSlot][0]);
      }
#pragma unroll
      for (int n = 0; n < kInFlight; ++n) {
        if (first + n >= last) break;
        for (int e = 0; e < kWidth; ++e) {
          total.lane[e] =
              Combined(args_.rules.combine, total.lane[e],
                       lanes::Mul(cuda::Decode<L, T>(packs[n], e), scale));
        }
      }
    }
  }

  const SegmentArguments& args_;
  uint32_t pack_;
  uint32_t row_;
  int64_t column_[2][1];
};

template <class T, int kWidth>
__global__ void __launch_bounds__(kSegmentThreads)
    Climb(const __grid_constant__ SegmentArguments args) {
  const SegmentReducer<T, kWidth> reducer(args);
  const int shift = (args.levels + 1) * kLevelBits;
  const uint32_t run = reducer.row();
  const uint64_t* keys = args.entries.keys;
  if (!reducer.has_columns() || run >= args.entries.count >> shift ||
      keys[run << shift] != keys[((run + 1) << shift) - 1]) {
    return;
  }
  auto total = reducer.Start();
  reducer.Take(args.levels, run << kLevelBits, (run + 1) << kLevelBits, total);
  *reducer.TotalAt(args.levels + 1, run) = total;
}

// Returns the end of the segment that contains entry `last`, by exponential
// search.
__device__ uint32_t EndOf(const Entries& entries, uint32_t last) {
  const uint64_t key = entries.keys[last];
  const auto reaches = [&](uint32_t step) {
    return step < entries.count - last && entries.keys[last + step] == key;
  };
  uint32_t step = 1;
  for (; reaches(step); step *= 2) last += step;
  while ((step /= 2) > 0) {
    if (reaches(step)) last += step;
  }
  return last + 1;
}

template <class T, int kWidth>
__global__ void __launch_bounds__(kSegmentThreads)
    StoreSegments(const __grid_constant__ SegmentArguments args) {
  const SegmentReducer<T, kWidth> reducer(args);
  const Entries& entries = args.entries;
  uint32_t begin = reducer.row() * args.group;
  if (!reducer.has_columns() || begin >= entries.count) return;
  const uint32_t limit = min(begin + args.group, entries.count);
  if (begin > 0) {
    const uint64_t before = entries.keys[begin - 1];
    while (begin < limit && entries.keys[begin] == before) ++begin;
  }
  for (uint32_t end = 0; begin < limit; begin = end) {
    std::byte* place = reducer.PlaceOf(begin);
    auto total = reducer.Start(args.rules.includes_self ? place : nullptr);
    end = EndOf(entries, begin);
    if (place == nullptr) continue;
    reducer.TakeSegment(begin, end, total);
    if (args.rules.combine == Combine::kMean) {
      for (auto& lane : total.lane) {
        // NOLINTNEXTLINE(*-char-misuse): an int8 is a number.
        lane = MeanOf(static_cast<lanes::LaneFor<T>>(lane),
                      int64_t{end - begin} + args.rules.includes_self);
      }
    }
    cuda::StorePack(cuda::Encode<T, kWidth>(total.lane), place);
  }
}

template <class T, int kWidth>
SegmentKernels KernelsOf() {
  return {reinterpret_cast<const void*>(Climb<T, kWidth>),
          reinterpret_cast<const void*>(StoreSegments<T, kWidth>)};
}

}  // namespace

const void* KeyKernel() { return reinterpret_cast<const void*>(WriteKeys); }

SegmentKernels SegmentKernelsFor(DType dtype, bool vectors) {
  return VisitDType(dtype, [&]<class T>(T) {
    if constexpr (lanes::kIsFloating<T>) {
      if (vectors) return KernelsOf<T, cuda::kPerVector<T>>();
    }
    return KernelsOf<std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>,
                     1>();
  });
}

}  // namespace gemops::index
