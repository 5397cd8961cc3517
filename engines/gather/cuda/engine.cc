#include "gemops/engines/gather/engine.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <utility>

#include "gemops/device/cuda/launcher.h"
#include "gemops/device/dtype_set.h"
#include "gemops/device/status_macros.h"
#include "gemops/engines/gather/cuda/kernels.h"
#include "gemops/engines/sort/pairs.h"
#include "gemops/ops/cuda/split.h"
#include "gemops/ops/launch.h"
#include "gemops/ops/promote.h"

namespace gemops::index {
namespace {

using cuda::CeilDiv;
using cuda::kThreads;
using cuda::kVectorBytes;
using cuda::Launcher;

// A level of the tree with fewer totals than this is not worth a launch.
constexpr int64_t kLeastRuns = 4;
// A thread takes several entries only if at least this many threads remain.
constexpr int64_t kBusyThreads = 1 << 19;

// The minimum row size for `in_rows`, so that each access by the row's threads
// fills a 32-byte sector.
constexpr int64_t kLeastRowBytes = 32 * kRowItems;

constexpr Nest kNoAxes = {};

Indices IndicesOf(const Stream& stream, const Slot& slot, Bounds bounds) {
  return {slot.data, slot.dtype == DType::kInt64, bounds,
          Launcher::Of(stream).bad_index()};
}

Dense DenseOf(const Iteration& iteration) {
  const Slot& slot = iteration.slots[kDenseSlot];
  Immediate repeated;
  for (size_t i = 0; i < sizeof(repeated); ++i) {
    repeated.bytes[i] = slot.immediate.bytes[i % SizeOf(iteration.dtype)];
  }
  return {slot.data, std::bit_cast<uint64_t>(repeated)};
}

// The widest aligned access, in bytes, along the first axis of `loop`. It must
// be aligned at every offset of both `loop` and `others`.
int PackBytes(const Iteration& iteration, Bounds bounds, const Nest& loop,
              const Nest& others) {
  const int element = SizeOf(iteration.dtype);
  const NestAxis& inner = loop.AxisOrUnit(0);
  const bool has_number = iteration.slots[kDenseSlot].data == nullptr;
  if (inner.stride[kIndexSlot] != 0 || inner.stride[kTableSlot] != element ||
      (inner.stride[kDenseSlot] != element && !has_number)) {
    return element;
  }
  const auto suits = [&](int bytes) {
    return std::ranges::all_of(std::array{kDenseSlot, kTableSlot}, [&](int s) {
      return cuda::IsAligned(iteration, s, loop, 1, bytes) &&
             cuda::IsAligned(iteration, s, others, 0, bytes);
    });
  };
  int bytes = kVectorBytes;
  while ((inner.size * element | bounds.stride) % bytes != 0 || !suits(bytes)) {
    bytes /= 2;
  }
  return bytes;
}

// For GatherArguments::dense_table_bytes.
int64_t DenseTableBytes(const Iteration& iteration, Bounds bounds) {
  int64_t bytes = SizeOf(iteration.dtype);
  // Each round takes in the axis that continues those before it.
  for (int round = 0; round <= iteration.loop.rank; ++round) {
    if (bounds.stride == bytes) bytes *= bounds.size;
    for (const NestAxis& axis : iteration.loop) {
      if (axis.stride[kTableSlot] == bytes) bytes *= axis.size;
    }
  }
  return bytes;
}

// How a gather or a scatter's threads share its elements.
struct Split {
  int pack_bytes;
  bool in_rows;
};

Split WidestSplit(const Iteration& iteration, Bounds bounds) {
  const int bytes = PackBytes(iteration, bounds, iteration.loop, kNoAxes);
  const NestAxis& inner = iteration.loop.AxisOrUnit(0);
  return {bytes, bytes <= kWidestRowPack && inner.stride[kIndexSlot] == 0 &&
                     inner.size * SizeOf(iteration.dtype) >= kLeastRowBytes};
}

// `choose` is given the widest possible Split, and returns a kernel and the
// Split that the kernel needs.
template <class Choose>
absl::Status LaunchGatherOrScatter(const Stream& stream, const GatherWork& work,
                                   const ScatterRules& rules, Choose choose) {
  return cuda::LaunchInParts(
      work.iteration, INT64_MAX, [&](const Iteration& part) {
        const auto [kernel, split] = choose(WidestSplit(part, work.bounds));
        const int element = SizeOf(part.dtype);
        Nest packs = cuda::Coarsen(part.loop, split.pack_bytes / element);
        GatherArguments args;
        if (split.in_rows) {
          args.packs = packs.axes[0].size;
          packs.axes[0].size = CeilDiv(packs.axes[0].size, kRowItems);
          args.group_size = cuda::Divider(packs.axes[0].size);
        }
        args.dense = DenseOf(part);
        args.table = part.slots[kTableSlot].data;
        args.indices = IndicesOf(stream, part.slots[kIndexSlot], work.bounds);
        args.rules = rules;
        args.streams =
            args.dense.data != nullptr &&
            part.loop.Count() * element > Launcher::Of(stream).l2_cache_bytes();
        args.dense_table_bytes = rules.combine == Combine::kSum &&
                                         IsHalf(part.dtype) && !work.is_joined
                                     ? DenseTableBytes(part, work.bounds)
                                     : 0;
        args.count = packs.Count();
        args.walker.Follow(packs, [](int s) { return s; });
        return Launcher::Of(stream).LaunchKernel(
            kernel,
            CeilDiv(args.count,
                    int64_t{kThreads} * (split.in_rows ? 1 : kGatherItems)),
            &args);
      });
}

absl::Status Gather(const Stream& stream, const GatherWork& work) {
  return LaunchGatherOrScatter(stream, work, {}, [](Split split) {
    return std::pair(GatherKernel(split.pack_bytes, split.in_rows), split);
  });
}

absl::Status Scatter(const Stream& stream, const Update& update) {
  const DType dtype = update.iteration.dtype;
  const Combine combine = update.rules.combine;
  return LaunchGatherOrScatter(stream, update, update.rules, [&](Split split) {
    if (combine == Combine::kReplace) {
      return std::pair(ReplaceKernel(split.pack_bytes, split.in_rows), split);
    }
    const bool vectors = split.pack_bytes == kVectorBytes &&
                         combine == Combine::kSum && kModelDTypes.Has(dtype);
    const int pack_bytes = vectors ? kVectorBytes : SizeOf(dtype);
    return std::pair(AccumulateKernel(dtype, vectors),
                     Split{pack_bytes, /*in_rows=*/false});
  });
}

absl::Status Join(const Stream& stream, const Joining& joining) {
  return cuda::LaunchInParts(
      joining.iteration, INT64_MAX, [&](const Iteration& part) {
        JoinArguments args;
        args.out = reinterpret_cast<int64_t*>(part.slots[0].data);
        args.origin = joining.origin;
        args.count = part.loop.Count();
        args.inputs = part.inputs;
        for (int s = 1; s <= part.inputs; ++s) {
          args.indices[s - 1] =
              IndicesOf(stream, part.slots[s], joining.bounds[s]);
        }
        args.walker.Follow(part.loop, [](int i) { return i + 1; });
        return Launcher::Of(stream).LaunchKernel(
            JoinKernel(), CeilDiv(args.count, kThreads), &args);
      });
}

Entries EntriesOf(const sort::Pairs& pairs, const Segments& segments) {
  return {reinterpret_cast<uint64_t*>(pairs.keys()), pairs.values(),
          static_cast<uint32_t>(segments.entries.Count()),
          segments.position_bits};
}

absl::Status SortEntries(const Stream& stream, const Update& update,
                         const Segments& segments, sort::Pairs& pairs) {
  GEMOPS_RETURN_IF_ERROR(
      pairs.Allocate(segments.entries.Count(), /*has_wide_keys=*/true));
  KeyArguments args;
  args.entries = EntriesOf(pairs, segments);
  args.indices =
      IndicesOf(stream, update.iteration.slots[kIndexSlot], update.bounds);
  args.skipped = update.rules.skipped;
  args.walker.Follow(segments.entries, [](int i) { return kIndexSlot + i; });
  GEMOPS_RETURN_IF_ERROR(Launcher::Of(stream).LaunchKernel(
      KeyKernel(), CeilDiv(args.entries.count, kThreads), &args));
  return pairs.Sort(segments.key_bits);
}

absl::Status ReduceSegments(const Stream& stream, const Update& update,
                            const Segments& segments) {
  const Iteration& iteration = update.iteration;
  const int element = SizeOf(iteration.dtype);
  const int64_t count = segments.entries.Count();
  // Each level has 1/32 as many totals as the one below, so all together have
  // at most count / 31.
  const int64_t total_bytes = segments.columns.Count() * std::max(element, 4);
  Scratch totals(stream);
  if (count >> kLevelBits >= kLeastRuns) {
    GEMOPS_RETURN_IF_ERROR(
        totals.Allocate(count / ((1 << kLevelBits) - 1) * total_bytes));
  }
  sort::Pairs pairs(stream);
  GEMOPS_RETURN_IF_ERROR(SortEntries(stream, update, segments, pairs));

  const bool vectors = IsFloating(iteration.dtype) &&
                       PackBytes(iteration, update.bounds, segments.columns,
                                 segments.entries) == kVectorBytes;
  const Nest packs =
      cuda::Coarsen(segments.columns, vectors ? kVectorBytes / element : 1);
  SegmentArguments args;
  args.dense = DenseOf(iteration);
  args.table = iteration.slots[kTableSlot].data;
  args.bounds = update.bounds;
  args.rules = update.rules;
  args.entries = EntriesOf(pairs, segments);
  args.packs = packs.Count();
  // The widest thread group that leaves few threads idle.
  uint32_t group_size =
      std::min<uint32_t>(std::bit_ceil(args.packs), kSegmentThreads);
  while (group_size > cuda::kWarp &&
         -args.packs % group_size > args.packs / 8) {
    group_size /= 2;
  }
  args.group_shift = std::countr_zero(group_size);
  args.strips = cuda::Divider(CeilDiv(args.packs, group_size));
  args.entry_walker.Follow(segments.entries, [](int s) { return s; });
  args.column_walker.Follow(packs, [](int s) { return s; });
  const auto launch = [&](const void* kernel, int64_t rows) {
    return Launcher::Of(stream).LaunchKernel(
        kernel,
        {CeilDiv(rows, kSegmentThreads / group_size) * args.strips.divisor,
         kSegmentThreads},
        &args);
  };

  const SegmentKernels kernels = SegmentKernelsFor(iteration.dtype, vectors);
  std::byte* next = totals.data();
  args.levels = 0;
  for (int64_t runs = count >> kLevelBits; runs >= kLeastRuns;
       runs >>= kLevelBits) {
    args.totals[args.levels + 1] = next;
    next += runs * total_bytes;
    GEMOPS_RETURN_IF_ERROR(launch(kernels.climb, runs));
    ++args.levels;
  }
  // A lower bound on the average number of entries per destination.
  const int64_t crowd =
      (count >> (segments.key_bits - segments.position_bits)) /
      update.bounds.size;
  args.group = std::clamp<int64_t>(
      std::min(crowd, count * args.packs / kBusyThreads), 1, cuda::kWarp);
  return launch(kernels.store, CeilDiv(count, args.group));
}

}  // namespace

const Engine* AcceleratorEngine() {
  static constexpr Engine kEngine = {Gather, Scatter, ReduceSegments, Join};
  return &kEngine;
}

}  // namespace gemops::index
