// Chooses how a GPU's threads load the rows, and launches the kernels.
//
// For contiguous rows, the choice depends only on the row length and on the
// GPU's largest cluster size. So the rounding of the results depends on nothing
// else either.

#include "gemops/engines/row/cuda/engine.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "gemops/device/cuda/launcher.h"
#include "gemops/device/status_macros.h"
#include "gemops/engines/map/copy.h"
#include "gemops/engines/row/engine.h"
#include "gemops/ops/promote.h"

namespace gemops::cuda {
namespace {

// How far ahead to prefetch, for each multiprocessor. With twice this much,
// data falls out of the L2 cache before its use.
constexpr int64_t kLookaheadBytes = 32 << 10;
// A row that needs at most this many threads, loading vectors or single
// elements, gets a load policy for short rows.
constexpr int64_t kFewForVectors = 2;
constexpr int64_t kFewForElements = 4;
// The least that the GPU fetches from memory at once.
constexpr int64_t kSectorBytes = 32;
// The loop iterations per thread when there are too many task groups to give
// each iteration its own thread.
constexpr int64_t kTaskSteps = 8;
// RunList cuts each array into at most kMostListedPieces pieces, whose length
// is a multiple of kListedPiece.
constexpr int64_t kListedPiece = 16 << 10;
constexpr int64_t kMostListedPieces = 1024;

int64_t CeilPowerOfTwo(int64_t n) {
  return static_cast<int64_t>(std::bit_ceil<uint64_t>(n));
}

uint32_t Log2(int64_t power) { return std::countr_zero<uint64_t>(power); }

bool IsMultiple(const void* data, int64_t bytes) {
  return reinterpret_cast<uintptr_t>(data) % bytes == 0;
}

// The smallest valid thread group shape with at least `wanted` threads.
struct ThreadGroups {
  explicit ThreadGroups(int64_t wanted, int64_t across = 1, int64_t cluster = 1)
      : size(wanted <= kWarp
                 ? CeilPowerOfTwo(wanted)
                 : CeilDiv(wanted, cluster * kWarp) * cluster * kWarp),
        shape{Log2(across), Log2(std::min<int64_t>(size, kWarp)), Log2(cluster),
              static_cast<uint32_t>(CeilDiv(size, kWarp))} {}

  int64_t PerBlock() const { return size <= kWarp ? kSharedBlock / size : 1; }

  Grid GridFor(int64_t thread_groups) const {
    const int cluster = 1 << shape.cluster_shift;
    return {CeilDiv(thread_groups, PerBlock()) * cluster,
            static_cast<int>(size * PerBlock() / cluster), cluster};
  }

  int64_t size;
  ThreadGroupShape shape;
};

class RowLauncher {
 public:
  RowLauncher(const RowKernels& kernels, const row::Rows& rows,
              row::Arena& arena)
      : kernels_(kernels),
        rules_(kernels.rules),
        arena_(arena),
        launcher_(Launcher::Of(arena.stream())),
        size_(SizeOf(rows.dtype)) {
    args_.rows = rows;
  }

  absl::StatusOr<row::Partials> Run(const row::ProgramBytes& program) {
    row::Rows& rows = args_.rows;
    const row::Array home = rows.output;
    if (rows.inner == 1) {
      GEMOPS_RETURN_IF_ERROR(PlanContiguousRows());
    } else {
      PlanColumns();
    }
    // A warp's staged rows must be in order, and accumulating has an order too.
    args_.descends =
        policy_ != LoadPolicy::kStagedRowElements && !rules_.accumulates &&
        launcher_.ChooseDescending({rows.inputs[0].data, rows.inputs[1].data},
                                   rows.output.data,
                                   rows.Count() * rows.length * size_);
    args_.program = program;
    args_.thread_group = thread_groups_.shape;
    args_.down =
        Divider(thread_groups_.size >> thread_groups_.shape.across_shift);
    const int64_t pieces = CeilDiv(rows.length, args_.piece_length);
    args_.pieces = Divider(pieces);
    args_.tiles = Divider(tiles_);
    args_.channel_length = Divider(rows.channel_length);
    args_.groups = Divider(rows.groups);

    row::Partials partials = {{}, pieces, args_.piece_length, rows.length};
    const bool accumulates = rules_.accumulates && rows.writes_partials;
    if (accumulates) partials.pieces = AccumulatingGroups();
    if (accumulates ||
        (!rules_.stores && (rows.writes_partials || pieces > 1))) {
      const int64_t each = accumulates ? 2 * rows.length : 4 * rows.Count();
      GEMOPS_DECLARE_OR_RETURN(
          array, arena_.Allocate(Widened(rows.dtype), partials.pieces * each));
      partials.array = array;
    }
    args_.partials = partials.array.data;
    GEMOPS_RETURN_IF_ERROR(
        Launch(tiles_ * pieces, accumulates ? partials.pieces : 0));
    if (rows.output.data != home.data) {
      GEMOPS_RETURN_IF_ERROR(
          LaunchCopy(arena_.stream(), RowsAt(rows.output), RowsAt(home)));
    }
    return partials;
  }

 private:
  const void* Kernel(LoadPolicy policy) const {
    return kernels_
        .rows[static_cast<int>(args_.rows.dtype)][static_cast<int>(policy)];
  }

  // The elements of a row that one thread takes at once.
  int64_t Share(LoadPolicy policy) const {
    return int64_t{DepthOf(policy, size_, rules_)} *
           (TakesColumns(policy) ? 1 : WidthOf(policy, size_));
  }

  bool IsAligned(const row::Input& input, int width) const {
    return IsMultiple(input.data, int64_t{width} * size_) &&
           input.outer_stride % width == 0;
  }

  bool IsAligned(int width) const {
    const row::Rows& rows = args_.rows;
    return IsAligned(rows.inputs[0], width) &&
           IsAligned(rows.inputs[1], width) &&
           IsMultiple(rows.output.data, kVectorBytes) &&
           IsMultiple(rows.weight.data, kVectorBytes) &&
           IsMultiple(rows.bias.data, kVectorBytes);
  }

  bool HasWideWeights() const {
    const row::Rows& rows = args_.rows;
    return (rows.weight.data && rows.weight.dtype != rows.dtype) ||
           (rows.bias.data && rows.bias.dtype != rows.dtype);
  }

  bool CanStage() const {
    const row::Rows& rows = args_.rows;
    return Kernel(LoadPolicy::kStagedRowElements) &&
           rows.length > Share(LoadPolicy::kStreamedRowElements) &&
           (!rows.output.data || rows.output.dtype == rows.dtype);
  }

  MutableView RowsAt(row::Array array) const {
    return {array.data,
            array.dtype,
            {args_.rows.outer, args_.rows.length},
            arena_.stream().device()};
  }

  absl::Status CopyInputsUnless(
      absl::FunctionRef<bool(const row::Input&)> suits) {
    row::Rows& rows = args_.rows;
    const Stream& stream = arena_.stream();
    for (row::Input& input : absl::MakeSpan(rows.inputs, rules_.inputs)) {
      if (suits(input)) continue;
      GEMOPS_DECLARE_OR_RETURN(
          copy, arena_.Allocate(rows.dtype, rows.outer * rows.length));
      const View source(input.data, rows.dtype, {rows.outer, rows.length},
                        {input.outer_stride, 1}, stream.device());
      GEMOPS_RETURN_IF_ERROR(LaunchCopy(stream, source, RowsAt(copy)));
      input = {copy.data, rows.length};
    }
    return absl::OkStatus();
  }

  // Copies misaligned operands so that vectors can read them. Reading them by
  // elements instead would sum in another order, and change the results' bits.
  absl::Status Realign(int width) {
    row::Rows& rows = args_.rows;
    const Stream& stream = arena_.stream();
    const int64_t count = rows.outer * rows.length;
    GEMOPS_RETURN_IF_ERROR(CopyInputsUnless(
        [&](const row::Input& input) { return IsAligned(input, width); }));
    for (row::Array* along : {&rows.weight, &rows.bias}) {
      if (IsMultiple(along->data, kVectorBytes)) continue;
      const int64_t size = rows.length / rows.channel_length * rows.groups;
      GEMOPS_DECLARE_OR_RETURN(copy, arena_.Allocate(along->dtype, size));
      GEMOPS_RETURN_IF_ERROR(LaunchCopy(
          stream, {along->data, along->dtype, {size}, stream.device()},
          {copy.data, copy.dtype, {size}, stream.device()}));
      *along = copy;
    }
    if (!IsMultiple(rows.output.data, kVectorBytes)) {
      GEMOPS_DECLARE_OR_RETURN(copy, arena_.Allocate(rows.output.dtype, count));
      rows.output = copy;
    }
    return absl::OkStatus();
  }

  // Cuts a row into equal pieces of at most `most` elements. Their length is a
  // multiple of `unit`, as `most` is.
  void CutPieces(int64_t most, int64_t unit) {
    const int64_t length = args_.rows.length;
    args_.piece_length = length;
    if (!rules_.in_pieces || length <= most) return;
    args_.piece_length = CeilDiv(length, CeilDiv(length, most) * unit) * unit;
  }

  absl::Status PlanContiguousRows() {
    const row::Rows& rows = args_.rows;
    const int width = kVectorBytes / size_;
    const int64_t run = rules_.weights == row::Weights::kByChannel
                            ? rows.channel_length
                            : rows.length;
    bool vectors = Kernel(LoadPolicy::kRowVectors) && run % width == 0;
    if (vectors && !IsAligned(width)) {
      vectors = !rules_.in_pieces;
      if (vectors) GEMOPS_RETURN_IF_ERROR(Realign(width));
    }
    policy_ = vectors ? LoadPolicy::kRowVectors : LoadPolicy::kRowElements;
    if (!Kernel(policy_)) policy_ = LoadPolicy::kStreamedRowElements;
    CutPieces(kThreads * Share(policy_), kWarp * Share(policy_));

    const auto threads = [&] {
      return CeilDiv(args_.piece_length, Share(policy_));
    };
    const int64_t most = std::min(launcher_.largest_cluster(), kMostClustered) *
                         MostThreads(policy_, rules_);
    if (threads() > most ||
        (HasWideWeights() && !TakesWideWeights(policy_, rules_))) {
      policy_ = vectors ? LoadPolicy::kStreamedRowVectors
                        : LoadPolicy::kStreamedRowElements;
    } else if (!vectors && threads() <= kWarp && CanStage()) {
      policy_ = LoadPolicy::kStagedRowElements;
      GEMOPS_RETURN_IF_ERROR(CopyInputsUnless([&](const row::Input& input) {
        return input.outer_stride == rows.length;
      }));
    } else if (threads() <= (vectors ? kFewForVectors : kFewForElements)) {
      policy_ = vectors ? LoadPolicy::kShortRowVectors
                        : LoadPolicy::kStreamedRowElements;
    }
    // Two vectors fill a 32-byte sector. Use at least two threads, so that one
    // store instruction writes the whole sector.
    const int64_t least =
        vectors && rules_.stores && rows.length > width ? 2 : 1;
    const int64_t wanted = std::clamp(threads(), least, most);
    thread_groups_ = ThreadGroups(wanted, 1, BlocksFor(wanted));
    return absl::OkStatus();
  }

  // The number of blocks in a thread group's cluster. A long row is spread over
  // several small blocks, so that a multiprocessor holds more than one, and one
  // can load while another computes.
  int64_t BlocksFor(int64_t threads) const {
    if (rules_.accumulates) {
      return CeilPowerOfTwo(CeilDiv(threads, MostThreads(policy_, rules_)));
    }
    return std::min<int64_t>(CeilPowerOfTwo(CeilDiv(threads, kThreads)),
                             launcher_.largest_cluster());
  }

  void PlanColumns() {
    const row::Rows& rows = args_.rows;
    const int quad = WidthOf(LoadPolicy::kColumnVectors, size_);
    policy_ = rows.inner % quad == 0 && IsAligned(quad)
                  ? LoadPolicy::kColumnVectors
                  : LoadPolicy::kColumnElements;
    const int64_t most = MostThreads(policy_, rules_);
    const int64_t longest =
        most * WidthOf(policy_, size_) * size_ / kSectorBytes * Share(policy_);
    if (!Kernel(policy_) || (!rules_.in_pieces && rows.length > longest) ||
        (policy_ == LoadPolicy::kColumnElements &&
         rows.length <= Share(LoadPolicy::kStreamedColumnElements))) {
      policy_ = LoadPolicy::kStreamedColumnElements;
    }
    const int64_t items = rows.inner / WidthOf(policy_, size_);
    const int64_t item_bytes = WidthOf(policy_, size_) * size_;
    int64_t across =
        std::min<int64_t>({CeilPowerOfTwo(items), MostAcross(policy_),
                           kBankLineBytes / item_bytes});
    // A streamed piece can be several rounds of loads long, since later passes
    // find it in the L1 cache.
    const int64_t rounds = IsHeld(policy_) || rules_.stores ? 1 : 4;
    CutPieces(kThreads / across * Share(policy_) * rounds, 1);

    const int64_t down = CeilDiv(
        args_.piece_length, Share(policy_) * (rules_.in_pieces ? rounds : 1));
    const auto is_scarce = [&] {
      return CeilDiv(items, across) * rows.outer < launcher_.multiprocessors();
    };
    while (across * item_bytes > kSectorBytes && across * down > most &&
           (IsHeld(policy_) || is_scarce())) {
      across /= 2;
    }
    thread_groups_ = ThreadGroups(std::min(across * down, most), across);
    tiles_ = CeilDiv(items, across);
  }

  // The number of thread groups that accumulate: as many as can be resident,
  // provided that each then has a few rows to add up.
  int64_t AccumulatingGroups() const {
    // With float32 vectors, half the threads are enough to saturate memory
    // bandwidth, and they write fewer partial sums.
    const int64_t threads =
        MostThreads(policy_, rules_) / (WidthOf(policy_, size_) == 4 ? 2 : 1);
    const int64_t blocks =
        std::max<int64_t>(threads / thread_groups_.GridFor(1).threads, 1);
    const int64_t resident =
        launcher_.multiprocessors() * blocks * thread_groups_.PerBlock() >>
        thread_groups_.shape.cluster_shift;
    // With only two rows for each group, the partial sums would be as large as
    // the input.
    const int64_t thread_groups =
        std::min(resident, CeilDiv(args_.rows.outer, 3));
    return CeilDiv(thread_groups, thread_groups_.PerBlock()) *
           thread_groups_.PerBlock();
  }

  // Blocks go through dense rows in the order of memory, so each can prefetch
  // for later ones. Short rows need no prefetch, since there are so many that
  // some are always being loaded.
  Lookahead LookaheadFor(int64_t blocks) const {
    const row::Rows& rows = args_.rows;
    const int64_t plane = rows.length * rows.inner;
    const int64_t total = rows.outer * plane * size_;
    const int64_t ahead =
        launcher_.multiprocessors() * kLookaheadBytes / rules_.inputs;
    const int64_t bytes = CeilDiv(total, blocks * kVectorBytes) * kVectorBytes;
    for (int i = 0; i < rules_.inputs; ++i) {
      if (rows.inputs[i].outer_stride != plane) return {};
    }
    // Blocks take pieces of columns in that order too, a band at a time. That
    // gains only if they store nothing.
    const bool is_in_order =
        !TakesColumns(policy_) ||
        (rules_.in_pieces && !rules_.stores &&
         args_.piece_length * rows.inner * size_ <= ahead / 2);
    if (!IsHeld(policy_) || !is_in_order || rules_.accumulates ||
        total < 2 * ahead ||
        (thread_groups_.size < kWarp &&
         policy_ != LoadPolicy::kStagedRowElements)) {
      return {};
    }
    return {args_.descends ? total - bytes - ahead : ahead,
            args_.descends ? -bytes : bytes,
            static_cast<uint64_t>(total - bytes), static_cast<uint32_t>(bytes)};
  }

  // If `thread_groups` is 0, each unit gets a thread group of its own.
  absl::Status Launch(int64_t units_per_outer, int64_t thread_groups) {
    const row::Rows& rows = args_.rows;
    const int64_t most_units =
        (kMaxCount / 2) >> thread_groups_.shape.cluster_shift;
    if (units_per_outer > most_units ||
        (thread_groups > 0 && rows.outer > most_units)) {
      return absl::UnimplementedError("there are too many rows for one launch");
    }
    const int64_t step = most_units / units_per_outer;
    for (int64_t first = 0; first < rows.outer; first += step) {
      args_.first_outer = first;
      args_.units = std::min(step, rows.outer - first) * units_per_outer;
      args_.thread_groups = thread_groups > 0 ? thread_groups : args_.units;
      const Grid grid = thread_groups_.GridFor(args_.thread_groups);
      if (rows.outer <= step) args_.lookahead = LookaheadFor(grid.blocks);
      GEMOPS_RETURN_IF_ERROR(
          launcher_.LaunchKernel(Kernel(policy_), grid, &args_));
    }
    return absl::OkStatus();
  }

  const RowKernels& kernels_;
  const row::RowRules& rules_;
  row::Arena& arena_;
  Launcher& launcher_;
  const int size_;
  RowArguments args_;
  LoadPolicy policy_ = LoadPolicy::kStreamedRowElements;
  ThreadGroups thread_groups_{1};
  int64_t tiles_ = 1;
};

absl::StatusOr<row::Partials> RunRows(const row::Compiled& kernels,
                                      const row::ProgramBytes& program,
                                      const row::Rows& rows,
                                      row::Arena& arena) {
  return RowLauncher(static_cast<const RowKernels&>(kernels), rows, arena)
      .Run(program);
}

absl::Status RunTaskGroups(const row::Compiled& kernels,
                           const row::ProgramBytes& program,
                           row::TaskGroups task_groups, row::Arena& arena) {
  Launcher& launcher = Launcher::Of(arena.stream());
  // Task groups are bound by the latency of their steps, so all should run at
  // once.
  constexpr int64_t kLargest = int64_t{kWarp} * kWarp;
  const auto fitting = static_cast<int64_t>(
      std::bit_floor<uint64_t>(launcher.multiprocessors() * kLargest /
                               std::max<int64_t>(task_groups.count, 1)));
  const ThreadGroups thread_groups(std::clamp<int64_t>(
      std::min(task_groups.steps,
               std::max(fitting, CeilDiv(task_groups.steps, kTaskSteps))),
      1, kLargest));
  TaskGroupArguments args = {thread_groups.shape, 0, 0, launcher.bad_index(),
                             program};
  for (; args.first < task_groups.count; args.first += args.count) {
    args.count = std::min(task_groups.count - args.first, kMaxCount);
    GEMOPS_RETURN_IF_ERROR(launcher.LaunchKernel(
        static_cast<const RowKernels&>(kernels).task_groups,
        thread_groups.GridFor(args.count), &args));
  }
  return absl::OkStatus();
}

absl::StatusOr<row::Partials> RunList(const row::Compiled& kernels,
                                      const row::ProgramBytes& program,
                                      DType dtype,
                                      absl::Span<const row::Listed> list,
                                      double padding, row::Arena& arena) {
  static_assert(row::kMostListed <= List<int>::kCapacity);
  const auto piece_length = [](int64_t length) {
    return CeilDiv(std::max<int64_t>(length, 1),
                   kMostListedPieces * kListedPiece) *
           kListedPiece;
  };
  int64_t pieces = 1;
  for (const auto& [data, length] : list) {
    pieces = std::max(pieces, CeilDiv(length, piece_length(length)));
  }
  const Stream& stream = arena.stream();
  const int64_t count = 4 * pieces * std::ssize(list);
  GEMOPS_DECLARE_OR_RETURN(partials, arena.Allocate(Widened(dtype), count));
  GEMOPS_RETURN_IF_ERROR(
      LaunchFill(stream, View(&padding, {}),
                 {partials.data, partials.dtype, {count}, stream.device()}));

  const auto args = std::make_unique<RowListArguments>();
  args->common.thread_group = ThreadGroups(kThreads).shape;
  args->common.down = Divider(kThreads);
  args->common.partials = partials.data;
  args->common.program = program;
  for (int64_t i = 0; i < std::ssize(list); ++i) {
    const auto [data, length] = list[i];
    if (length == 0) continue;
    args->items.Add(CeilDiv(length, piece_length(length))) = {
        data, length, piece_length(length), i * pieces};
  }
  if (args->items.size > 0) {
    GEMOPS_RETURN_IF_ERROR(Launcher::Of(stream).LaunchKernel(
        static_cast<const RowKernels&>(kernels).list[static_cast<int>(dtype)],
        args->items.blocks(), args.get()));
  }
  // To the task groups that merge the partials, each piece counts as one
  // element.
  return row::Partials{partials, pieces, 1, pieces};
}

}  // namespace

const row::Engine kRowEngine = {RunRows, RunTaskGroups, RunList};

}  // namespace gemops::cuda
