// Chooses a reduction's kernel and the shape of its blocks, and launches it.
//
// Where outputs are few, several blocks split each one's elements and a second
// kernel merges their partials in a fixed order. That needs no atomics and no
// counter that streams or graph replays would have to share.

#include "gemops/engines/reduce/cuda/engine.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <numeric>

#include "absl/functional/function_ref.h"
#include "gemops/device/cuda/launcher.h"
#include "gemops/device/status_macros.h"
#include "gemops/ops/cuda/split.h"
#include "gemops/ops/launch.h"

namespace gemops::cuda {
namespace {

// Blocks per multiprocessor. kFillingBlocks saturate memory bandwidth, and with
// kManyBlocks the cost of a partly filled last wave is negligible.
constexpr int64_t kFillingBlocks = 2;
constexpr int64_t kManyBlocks = 32;
// A second kernel costs about as much as this many rounds of loads.
constexpr int64_t kRoundsWorthSplitting = 4;
// Bounds a call's scratch. Only wide joined rows come near it.
constexpr int64_t kMostPartialBytes = 4 << 20;
// Misaligned rows of up to this many bytes are staged in shared memory as
// slabs. In longer rows, the elements before and after the aligned vectors are
// a small enough share to load singly.
constexpr int64_t kShortRowBytes = 1024;
// The minimum thread group for a misaligned run, so that each element peeled
// off before or after its aligned vectors has its own thread.
constexpr int64_t kPeelingGroup = 16;
// A run counts as long above this size, which a block loads in two rounds.
constexpr int64_t kLongRunBytes = 32 << 10;
// Aligned rows of up to this many bytes are staged as slabs too. In the row
// kernel, their threads would spend most of their time on set-up.
constexpr int64_t kShortAlignedRowBytes = 256;
// Small matrices are staged as slabs if their rows are narrower than this,
// which is two sectors.
constexpr int64_t kNarrowRowBytes = 64;
// Wide rows are joined only if the input is at least this many times the size
// of the partials that joining writes.
constexpr int64_t kLeastJoinedShare = 8;
// The minimum threads across a block that loads vectors: 8 of them read a full
// cache line.
constexpr int64_t kLeastAcross = 8;
// The most elements of a slab's column that one thread reduces.
constexpr int64_t kSlabShare = 64;
// An input larger than this fraction of the L2 cache is loaded evict-first,
// since it would not stay cached for the next op anyway.
constexpr double kCachedShare = 0.75;

constexpr Nest kOnce = {};

// The bytes of input that an iteration reads, not counting repeats.
double DistinctBytes(const Iteration& iteration) {
  double bytes = SizeOf(iteration.slots[kReduceInputSlot].dtype);
  for (const Nest* loop : {&iteration.loop, &iteration.reduced}) {
    for (const NestAxis& axis : *loop) {
      if (axis.stride[kReduceInputSlot] != 0) {
        bytes *= static_cast<double>(axis.size);
      }
    }
  }
  return bytes;
}

int64_t CeilPowerOfTwo(int64_t n) {
  return static_cast<int64_t>(std::bit_ceil<uint64_t>(n));
}

// One launch: a kernel, with its grid.
class Pass {
 public:
  Pass(const Iteration& iteration, int64_t multiprocessors,
       ReduceArguments& args)
      : iteration_(iteration),
        args_(args),
        multiprocessors_(multiprocessors),
        element_(SizeOf(iteration.dtype)),
        outputs_(iteration.loop.Count()),
        kept_(iteration.loop.AxisOrUnit(0)),
        reduced_(iteration.reduced.AxisOrUnit(0)),
        converts_(iteration.slots[kReduceInputSlot].dtype != iteration.dtype) {
    std::copy_n(iteration.slots, kReduceSlots, args.slots);
    args.finish = iteration.finish;
    args.outputs = outputs_;
    args.length = 0;
    args.runs = 1;
    args.run_stride = 0;
    args.kept.Follow(iteration.loop, std::identity());
    if (const int64_t columns = SlabColumns()) {
      LayOutSlabs(columns);
    } else if (outputs_ == 1 || reduced_.size == 0 ||
               Spacing(reduced_.stride[kReduceInputSlot]) <
                   Spacing(kept_.stride[kReduceInputSlot])) {
      LayOutRows();
    } else {
      LayOutColumns();
    }
  }

  Sweep sweep() const { return sweep_; }
  int64_t blocks() const { return blocks_ * splits(); }
  int64_t splits() const { return args_.splits.divisor; }

 private:
  bool IsDense(const NestAxis& axis) const {
    return !converts_ && axis.stride[kReduceInputSlot] == element_;
  }

  // Whether the innermost axis of `along` is dense, and can be read in aligned
  // vectors of `width` elements at every position of both nests.
  bool HasVectors(const Nest& along, const Nest& other, int64_t width) const {
    return IsDense(along.AxisOrUnit(0)) && along.axes[0].size % width == 0 &&
           IsAligned(iteration_, kReduceInputSlot, along, 1,
                     width * element_) &&
           IsAligned(iteration_, kReduceInputSlot, other, 0, width * element_);
  }

  void SetItems(const Nest& items) {
    args_.items = items.Count();
    // An empty loop is never walked, so a trivial nest stands in for it.
    args_.reduced.Follow(args_.items ? items : kOnce,
                         [](int) { return kReduceInputSlot; });
  }

  // Returns how many threads of a block should share the items of one output,
  // or of one vector of outputs, of which there are `lanes`. It doubles
  // `group`, up to `most`, while the GPU has too few blocks and each thread has
  // enough to load.
  int64_t GrowGroup(int64_t group, int64_t most, int64_t lanes,
                    int loads) const {
    const auto has_under = [&](int64_t blocks) {
      return CeilDiv(lanes * group, kThreads) <= blocks * multiprocessors_;
    };
    while (group < most && has_under(kFillingBlocks) &&
           args_.items > group * loads) {
      group *= 2;
    }
    if (has_under(kResidentBlocks)) return group;
    while (group < most && has_under(kManyBlocks) &&
           args_.items >= 4 * group * loads) {
      group *= 2;
    }
    return group;
  }

  // Sets the grid: `blocks` cover the outputs, and each is split further if
  // they are too few to fill the GPU. `round` is the number of one output's
  // items that a block loads at a time.
  void SetBlocks(int64_t blocks, int64_t round) {
    blocks_ = blocks;
    const int64_t rounds = CeilDiv(args_.items, round);
    int64_t splits = 1;
    if (blocks <= kFillingBlocks * multiprocessors_ &&
        rounds > kRoundsWorthSplitting) {
      // Uses the fewest splits that need no more rounds each than `most` splits
      // would.
      const int64_t most =
          std::clamp<int64_t>(kMostPartialBytes / (outputs_ * kPartialBytes), 1,
                              kResidentBlocks * multiprocessors_ / blocks);
      splits = CeilDiv(rounds, CeilDiv(rounds, most));
    }
    args_.splits = Divider(splits);
  }

  void LayOutRows() {
    int64_t width = kVectorBytes / element_;
    int64_t least_group = 2;  // Two vectors fill a 32-byte sector.
    // Whether each output's elements can be read as contiguous runs. Blocks do
    // not split a run if there are several, so those must be short, or numerous
    // enough to fill the GPU.
    const bool has_runs =
        IsDense(reduced_) && (iteration_.reduced.rank == 1 ||
                              (iteration_.reduced.rank == 2 &&
                               (reduced_.size * element_ <= kLongRunBytes ||
                                iteration_.reduced.axes[1].size * outputs_ >=
                                    kResidentBlocks * multiprocessors_)));
    sweep_ = Sweep::kRowVectors;
    if (HasVectors(iteration_.reduced, iteration_.loop, width)) {
      SetItems(Coarsen(iteration_.reduced, width));
    } else if (has_runs && reduced_.size >= kPeelingGroup * width) {
      SetItems(Coarsen(iteration_.reduced, width));
      args_.length = reduced_.size;
      least_group = kPeelingGroup;
    } else {
      SetItems(iteration_.reduced);
      sweep_ = Sweep::kRowElements;
      width = 1;
      least_group = 1;
    }

    const int loads = LoadsInFlight(static_cast<int>(width));
    int64_t group = std::clamp<int64_t>(
        CeilPowerOfTwo(CeilDiv(args_.items, loads)),
        std::clamp<int64_t>(args_.items, 1, least_group), kWarp);
    group = GrowGroup(group, kThreads, outputs_, loads);
    args_.run_shift = args_.group_shift = std::countr_zero<uint64_t>(group);
    SetBlocks(CeilDiv(outputs_ * group, kThreads), group * loads);
    if (args_.length != 0 && iteration_.reduced.rank == 2) {
      ShareRuns(width, group);
    }
  }

  // Divides a thread group among an output's runs. Each run gets the fewest
  // threads that can load it in one round.
  void ShareRuns(int64_t width, int64_t group) {
    const NestAxis& runs = iteration_.reduced.axes[1];
    args_.runs = runs.size;
    args_.run_stride = runs.stride[kReduceInputSlot];
    Nest one;
    one.Append(reduced_);
    SetItems(Coarsen(one, width));
    const int loads = LoadsInFlight(static_cast<int>(width));
    args_.run_shift = std::countr_zero<uint64_t>(std::clamp(
        CeilPowerOfTwo(CeilDiv(args_.items, loads)), kPeelingGroup, group));
  }

  // The columns of each slab, or 0 if the input is better read in another way.
  int64_t SlabColumns() const {
    const bool is_row = IsDense(reduced_) || (reduced_.size == 1 && !converts_);
    const int64_t columns = is_row ? 1 : kept_.size;
    const int64_t bytes = columns * reduced_.size * element_;
    const Nest& loop = iteration_.loop;
    if (iteration_.reduced.rank > 1 || bytes == 0 ||
        loop.rank != (is_row ? 1 : 2) ||
        loop.axes[loop.rank - 1].stride[kReduceInputSlot] != bytes) {
      return 0;
    }
    if (is_row) {
      const bool aligned =
          HasVectors(iteration_.reduced, loop, kVectorBytes / element_);
      return bytes <= (aligned ? kShortAlignedRowBytes : kShortRowBytes);
    }
    const bool is_small_matrix =
        IsDense(kept_) &&
        reduced_.stride[kReduceInputSlot] == columns * element_ &&
        bytes <= kSlabTileBytes / 2 && reduced_.size <= kWarp * kSlabShare;
    return is_small_matrix && (columns * element_ < kNarrowRowBytes ||
                               !HasVectors(loop, iteration_.reduced,
                                           ColumnWidth(iteration_.dtype)))
               ? columns
               : 0;
  }

  void LayOutSlabs(int64_t columns) {
    const bool vectors = HasVectors(iteration_.reduced, iteration_.loop,
                                    kVectorBytes / element_);
    sweep_ = vectors ? Sweep::kSlabVectors : Sweep::kSlabElements;
    const int64_t bytes = columns * reduced_.size * element_;
    int64_t slabs = std::min(
        kSlabTileBytes / bytes,
        CeilDiv(outputs_ / columns, kFillingBlocks * multiprocessors_));
    // With a power-of-two number of rows per block, no thread is idle.
    if (columns == 1) {
      slabs = static_cast<int64_t>(std::bit_floor<uint64_t>(slabs));
    }
    // Rows that start in the same shared memory banks are each spread over
    // several threads, to reduce bank conflicts.
    const int64_t spreading = std::gcd(bytes, int64_t{kBankLineBytes}) /
                              (vectors ? 2 * kVectorBytes : 8);
    const int64_t group = std::min<int64_t>(
        std::max({CeilPowerOfTwo(CeilDiv(reduced_.size, kSlabShare)),
                  static_cast<int64_t>(
                      std::bit_floor<uint64_t>(kThreads / (slabs * columns))),
                  columns == 1 ? spreading : 1}),
        kWarp);
    args_.length = reduced_.size;
    args_.across = Divider(columns);
    args_.outputs_per_block = slabs * columns;
    args_.are_tiny = columns == 1 && group == 1 && reduced_.size <= kTinyRow &&
                     iteration_.slots[kValuesSlot].dtype == iteration_.dtype &&
                     iteration_.loop.rank == 1 &&
                     kept_.stride[kValuesSlot] == element_;
    args_.group_shift = std::countr_zero<uint64_t>(group);
    args_.splits = Divider(1);
    blocks_ = CeilDiv(outputs_, args_.outputs_per_block);
  }

  void LayOutColumns() {
    int64_t width = ColumnWidth(iteration_.dtype);
    sweep_ = Sweep::kColumnVectors;
    args_.joined = 1;
    args_.tail = 0;
    if (!HasVectors(iteration_.loop, iteration_.reduced, width)) {
      if (JoinRows(width)) return;
      sweep_ = Sweep::kColumnElements;
      width = 1;
    }
    SetItems(iteration_.reduced);

    // Chooses the block's shape. If rows are narrow, the threads across the
    // block cover a whole number of them. The block is made narrower and deeper
    // only while each thread still has enough items to load.
    const int loads = LoadsInFlight(static_cast<int>(width));
    const int64_t lanes = outputs_ / width;
    const int64_t row = kept_.size / width;
    const int64_t least = std::min(row, width > 1 ? kLeastAcross : kWarp);
    const int64_t most_down = std::bit_floor<uint64_t>(kThreads / least);
    const int64_t least_down =
        row >= kLeastAcross
            ? 1
            : std::min<int64_t>(
                  std::bit_floor<uint64_t>(CeilDiv(args_.items, loads)),
                  CeilPowerOfTwo(CeilDiv(kLeastAcross, row)));
    int64_t across = kThreads / GrowGroup(least_down, most_down, lanes, loads);
    if (row < across) across -= across % row;
    across = std::min(across, lanes);
    args_.across = Divider(across);
    args_.period = Divider(across * width);
    SetBlocks(CeilDiv(lanes, across), kThreads / across * loads);
  }

  // Handles a dense matrix whose rows are not a whole number of vectors, by
  // reading several rows as one. Returns false if the layout differs, or if the
  // joined row does not fit across a block.
  bool JoinRows(int64_t width) {
    const int64_t joined = width / std::gcd(kept_.size, width);
    const int64_t across = kept_.size * joined / width;
    if (iteration_.loop.rank != 1 || iteration_.reduced.rank != 1 ||
        !IsDense(kept_) ||
        reduced_.stride[kReduceInputSlot] != kept_.size * element_ ||
        !IsAligned(iteration_, kReduceInputSlot, kOnce, 0, width * element_) ||
        across > kThreads) {
      return false;
    }
    SetItems(Coarsen(iteration_.reduced, joined));
    args_.joined = joined;
    args_.tail = reduced_.size % joined * kept_.size;
    args_.across = Divider(across);
    args_.period = Divider(kept_.size);
    SetBlocks(1, kThreads / across * LoadsInFlight(static_cast<int>(width)));
    return true;
  }

  const Iteration& iteration_;
  ReduceArguments& args_;
  const int64_t multiprocessors_;
  const int64_t element_;
  const int64_t outputs_;
  const NestAxis& kept_;
  const NestAxis& reduced_;
  const bool converts_;
  Sweep sweep_ = Sweep::kRowElements;
  int64_t blocks_ = 0;
};

// Splits the reduced loop into consecutive ranges of at most kMaxCount
// elements, and visits each with the index of its first element.
void ForEachStretch(const Iteration& iteration, int64_t first_index,
                    absl::FunctionRef<void(const Iteration&, int64_t)> visit) {
  const int64_t count = iteration.reduced.Count();
  if (count <= kMaxCount) return visit(iteration, first_index);
  const NestAxis outer = iteration.reduced.axes[iteration.reduced.rank - 1];
  const int64_t inner = count / outer.size;
  const int64_t step = std::max<int64_t>(
      static_cast<int64_t>(std::bit_floor<uint64_t>(kMaxCount / inner)), 1);
  for (int64_t i = 0; i < outer.size; i += step) {
    const auto stretch = std::make_unique<Iteration>(iteration);
    --stretch->reduced.rank;
    stretch->reduced.Append({std::min(step, outer.size - i), outer.stride});
    stretch->slots[kReduceInputSlot].data += i * outer.stride[kReduceInputSlot];
    ForEachStretch(*stretch, first_index + i * inner, visit);
  }
}

// For a dense matrix whose rows are not a whole number of vectors, returns how
// many rows to join into one row of a wider matrix, or 1 if joining does not
// pay. Pass::JoinRows handles joined rows that fit across a block.
int64_t RowsToJoin(const Iteration& iteration) {
  const NestAxis& row = iteration.loop.AxisOrUnit(0);
  const NestAxis& column = iteration.reduced.AxisOrUnit(0);
  const int64_t element = SizeOf(iteration.dtype);
  const int64_t width = ColumnWidth(iteration.dtype);
  const int64_t joined = width / std::gcd(row.size, width);
  const bool suits =
      element < 4 && iteration.slots[kIndicesSlot].data == nullptr &&
      iteration.slots[kReduceInputSlot].dtype == iteration.dtype &&
      iteration.loop.rank == 1 && iteration.reduced.rank == 1 &&
      row.stride[kReduceInputSlot] == element &&
      column.stride[kReduceInputSlot] == row.size * element &&
      IsAligned(iteration, kReduceInputSlot, kOnce, 0, width * element) &&
      row.size * joined > kThreads * width &&
      row.size * (joined + 1) * kPartialBytes <= kMostPartialBytes &&
      column.size <= kMaxCount &&
      column.size * element >= kLeastJoinedShare * joined * kPartialBytes;
  return suits ? joined : 1;
}

// Reduces the columns with every `joined` rows read as one. It writes one layer
// of partials for each of those rows, and one more for the leftover rows at the
// end. The caller merges the layers.
absl::Status ReduceJoined(
    const Iteration& iteration, int64_t joined, const Stream& stream,
    ReduceArguments& args, Scratch& scratch,
    absl::FunctionRef<absl::Status(Sweep, int64_t)> launch) {
  const int64_t multiprocessors = Launcher::Of(stream).multiprocessors();
  const int64_t outputs = iteration.loop.Count();
  const auto part = std::make_unique<Iteration>(iteration);
  NestAxis& column = part->reduced.axes[0];
  // Leaves at least two rows over, since Pass would treat a single row as a
  // slab.
  const int64_t wide_rows = (column.size - 2) / joined;
  part->loop.axes[0].size *= joined;
  column.size = wide_rows;
  column.stride[kReduceInputSlot] *= joined;
  const Pass wide(*part, multiprocessors, args);
  const Divider splits = args.splits;
  const int64_t layer_bytes = outputs * splits.divisor * kPartialBytes;
  GEMOPS_RETURN_IF_ERROR(scratch.Allocate((joined + 1) * layer_bytes));
  args.partials = scratch.data();
  args.partials_per_output = splits.divisor;
  args.first_partial = 0;
  GEMOPS_RETURN_IF_ERROR(launch(wide.sweep(), wide.blocks()));

  part->slots[kReduceInputSlot].data +=
      wide_rows * column.stride[kReduceInputSlot];
  part->loop = iteration.loop;
  column = iteration.reduced.axes[0];
  column.size -= wide_rows * joined;
  const Pass rest(*part, multiprocessors, args);
  args.splits = splits;
  args.partials += joined * layer_bytes;
  GEMOPS_RETURN_IF_ERROR(launch(rest.sweep(), rest.blocks()));
  args.partials = scratch.data();
  args.layers = joined + 1;
  return absl::OkStatus();
}

absl::Status ReducePart(const ReduceKernels& kernels, const Stream& stream,
                        const Iteration& iteration) {
  Launcher& launcher = Launcher::Of(stream);
  ReduceArguments args;
  args.count = static_cast<double>(iteration.reduced.Count());
  args.exact_reciprocal =
      std::has_single_bit<uint64_t>(iteration.reduced.Count()) ? 1 / args.count
                                                               : 0;
  args.evicts_first =
      DistinctBytes(iteration) > kCachedShare * launcher.l2_cache_bytes();
  args.partials = nullptr;
  args.first_index = 0;
  args.layers = 1;
  const auto launch = [&](Sweep sweep, int64_t blocks) {
    return launcher.LaunchKernel(kernels.by_dtype[static_cast<int>(
                                     iteration.dtype)][static_cast<int>(sweep)],
                                 blocks, &args);
  };
  const auto merge = [&] {
    const int64_t group = std::min<int64_t>(
        CeilPowerOfTwo(int64_t{args.partials_per_output} * args.layers),
        kThreads);
    args.group_shift = std::countr_zero<uint64_t>(group);
    return launch(Sweep::kPartials, CeilDiv(args.outputs * group, kThreads));
  };

  Scratch scratch(stream);
  if (const int64_t joined = RowsToJoin(iteration); joined > 1) {
    GEMOPS_RETURN_IF_ERROR(
        ReduceJoined(iteration, joined, stream, args, scratch, launch));
    return merge();
  }
  int64_t partials = 0;
  absl::Status status;
  ForEachStretch(iteration, 0, [&](const Iteration& stretch, int64_t) {
    const Pass pass(stretch, launcher.multiprocessors(), args);
    partials += pass.splits();
    if (&stretch == &iteration && partials == 1) {
      status = launch(pass.sweep(), pass.blocks());
    }
  });
  if (partials == 1) return status;

  GEMOPS_RETURN_IF_ERROR(
      scratch.Allocate(partials * args.outputs * kPartialBytes));
  args.partials = scratch.data();
  args.partials_per_output = partials;
  args.first_partial = 0;
  ForEachStretch(iteration, 0,
                 [&](const Iteration& stretch, int64_t first_index) {
                   const Pass pass(stretch, launcher.multiprocessors(), args);
                   args.first_index = first_index;
                   if (status.ok()) {
                     status = launch(pass.sweep(), pass.blocks());
                   }
                   args.first_partial += pass.splits();
                 });
  return status.ok() ? merge() : status;
}

absl::Status Reduce(const Compiled& kernels, const Stream& stream,
                    const Iteration& iteration) {
  return LaunchInParts(iteration, std::numeric_limits<int64_t>::max(),
                       [&](const Iteration& part) {
                         return ReducePart(
                             static_cast<const ReduceKernels&>(kernels), stream,
                             part);
                       });
}

}  // namespace

const Engine kReduceEngine = {Reduce};

}  // namespace gemops::cuda
