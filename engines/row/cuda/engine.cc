// Chooses how a GPU's threads hold the lines, and launches them.
//
// For rows, that choice follows from the length and from the GPU's largest
// cluster alone, and so do their bits.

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

// For each multiprocessor. Twice this falls out of the L2 cache before its use.
constexpr int64_t kLookaheadBytes = 32 << 10;
// Up to this many threads would hold a row, each reading a stretch of its own.
constexpr int64_t kFewForVectors = 2;
constexpr int64_t kFewForElements = 4;
// The least that is fetched at once.
constexpr int64_t kSectorBytes = 32;
// The threads of many teams each take this many steps.
constexpr int64_t kTeamSteps = 8;
// The pieces of a listed array: their least length, and their most number.
constexpr int64_t kListedPiece = 16 << 10;
constexpr int64_t kMostListedPieces = 1024;

int64_t CeilPowerOfTwo(int64_t n) {
  return static_cast<int64_t>(std::bit_ceil<uint64_t>(n));
}

uint32_t Log2(int64_t power) { return std::countr_zero<uint64_t>(power); }

bool IsMultiple(const void* data, int64_t bytes) {
  return reinterpret_cast<uintptr_t>(data) % bytes == 0;
}

// At least `wanted` threads, as crews can have them.
struct Crews {
  explicit Crews(int64_t wanted, int64_t across = 1, int64_t cluster = 1)
      : size(wanted <= kWarp
                 ? CeilPowerOfTwo(wanted)
                 : CeilDiv(wanted, cluster * kWarp) * cluster * kWarp),
        shape{Log2(across), Log2(std::min<int64_t>(size, kWarp)), Log2(cluster),
              static_cast<uint32_t>(CeilDiv(size, kWarp))} {}

  int64_t PerBlock() const { return size <= kWarp ? kSharedBlock / size : 1; }

  Grid GridFor(int64_t crews) const {
    const int cluster = 1 << shape.cluster_shift;
    return {CeilDiv(crews, PerBlock()) * cluster,
            static_cast<int>(size * PerBlock() / cluster), cluster};
  }

  int64_t size;
  CrewShape shape;
};

class LinePlan {
 public:
  LinePlan(const LineKernels& kernels, const line::Lines& lines,
           line::Arena& arena)
      : kernels_(kernels),
        rules_(kernels.rules),
        arena_(arena),
        launcher_(Launcher::Of(arena.stream())),
        size_(SizeOf(lines.dtype)) {
    args_.lines = lines;
  }

  absl::StatusOr<line::Leftovers> Run(const line::Program& program) {
    line::Lines& lines = args_.lines;
    const line::Array home = lines.output;
    if (lines.inner == 1) {
      GEMOPS_RETURN_IF_ERROR(PlanRows());
    } else {
      PlanColumns();
    }
    args_.program = program;
    args_.crew = crews_.shape;
    args_.down = Divider(crews_.size >> crews_.shape.across_shift);
    const int64_t pieces = CeilDiv(lines.length, args_.piece_length);
    args_.pieces = Divider(pieces);
    args_.tiles = Divider(tiles_);
    args_.channel_length = Divider(lines.channel_length);
    args_.groups = Divider(lines.groups);

    line::Leftovers left = {{}, pieces, args_.piece_length, lines.length};
    const bool accumulates = rules_.accumulates && lines.leaves;
    if (accumulates) left.pieces = AccumulatingCrews();
    if (accumulates || (!rules_.stores && (lines.leaves || pieces > 1))) {
      const int64_t each = accumulates ? 2 * lines.length : 4 * lines.Count();
      GEMOPS_DECLARE_OR_RETURN(
          array, arena_.Allocate(Widened(lines.dtype), left.pieces * each));
      left.array = array;
    }
    args_.left = left.array.data;
    GEMOPS_RETURN_IF_ERROR(
        Launch(tiles_ * pieces, accumulates ? left.pieces : 0));
    if (lines.output.data != home.data) {
      GEMOPS_RETURN_IF_ERROR(
          LaunchCopy(arena_.stream(), RowsAt(lines.output), RowsAt(home)));
    }
    return left;
  }

 private:
  const void* Kernel(Grip grip) const {
    return kernels_
        .lines[static_cast<int>(args_.lines.dtype)][static_cast<int>(grip)];
  }

  // The elements of a line that one thread takes at once.
  int64_t Share(Grip grip) const {
    return int64_t{DepthOf(grip, size_, rules_)} *
           (TakesColumns(grip) ? 1 : WidthOf(grip, size_));
  }

  bool IsAligned(const line::Input& input, int width) const {
    return IsMultiple(input.data, int64_t{width} * size_) &&
           input.outer_stride % width == 0;
  }

  bool IsAligned(int width) const {
    const line::Lines& lines = args_.lines;
    return IsAligned(lines.inputs[0], width) &&
           IsAligned(lines.inputs[1], width) &&
           IsMultiple(lines.output.data, kVectorBytes) &&
           IsMultiple(lines.weight.data, kVectorBytes) &&
           IsMultiple(lines.bias.data, kVectorBytes);
  }

  bool HasWideWeights() const {
    const line::Lines& lines = args_.lines;
    return (lines.weight.data && lines.weight.dtype != lines.dtype) ||
           (lines.bias.data && lines.bias.dtype != lines.dtype);
  }

  bool CanStage() const {
    const line::Lines& lines = args_.lines;
    return Kernel(Grip::kStagedRowElements) &&
           lines.length > Share(Grip::kStreamedRowElements) &&
           (!lines.output.data || lines.output.dtype == lines.dtype);
  }

  MutableView RowsAt(line::Array array) const {
    return {array.data,
            array.dtype,
            {args_.lines.outer, args_.lines.length},
            arena_.stream().device()};
  }

  absl::Status CopyInputsUnless(
      absl::FunctionRef<bool(const line::Input&)> suits) {
    line::Lines& lines = args_.lines;
    const Stream& stream = arena_.stream();
    for (line::Input& input : absl::MakeSpan(lines.inputs, rules_.inputs)) {
      if (suits(input)) continue;
      GEMOPS_DECLARE_OR_RETURN(
          copy, arena_.Allocate(lines.dtype, lines.outer * lines.length));
      const View rows(input.data, lines.dtype, {lines.outer, lines.length},
                      {input.outer_stride, 1}, stream.device());
      GEMOPS_RETURN_IF_ERROR(LaunchCopy(stream, rows, RowsAt(copy)));
      input = {copy.data, lines.length};
    }
    return absl::OkStatus();
  }

  // Moves operands to where vectors can read them: elements would be summed in
  // another order.
  absl::Status Realign(int width) {
    line::Lines& lines = args_.lines;
    const Stream& stream = arena_.stream();
    const int64_t count = lines.outer * lines.length;
    GEMOPS_RETURN_IF_ERROR(CopyInputsUnless(
        [&](const line::Input& input) { return IsAligned(input, width); }));
    for (line::Array* along : {&lines.weight, &lines.bias}) {
      if (IsMultiple(along->data, kVectorBytes)) continue;
      const int64_t size = lines.length / lines.channel_length * lines.groups;
      GEMOPS_DECLARE_OR_RETURN(copy, arena_.Allocate(along->dtype, size));
      GEMOPS_RETURN_IF_ERROR(LaunchCopy(
          stream, {along->data, along->dtype, {size}, stream.device()},
          {copy.data, copy.dtype, {size}, stream.device()}));
      *along = copy;
    }
    if (!IsMultiple(lines.output.data, kVectorBytes)) {
      GEMOPS_DECLARE_OR_RETURN(copy,
                               arena_.Allocate(lines.output.dtype, count));
      lines.output = copy;
    }
    return absl::OkStatus();
  }

  // Equal pieces, each of at most `most` elements, which is a multiple of
  // `unit`.
  void CutPieces(int64_t most, int64_t unit) {
    const int64_t length = args_.lines.length;
    args_.piece_length = length;
    if (!rules_.in_pieces || length <= most) return;
    args_.piece_length = CeilDiv(length, CeilDiv(length, most) * unit) * unit;
  }

  absl::Status PlanRows() {
    const line::Lines& lines = args_.lines;
    const int width = kVectorBytes / size_;
    const int64_t run = rules_.weights == line::Weights::kByChannel
                            ? lines.channel_length
                            : lines.length;
    bool vectors = Kernel(Grip::kRowVectors) && run % width == 0;
    if (vectors && !IsAligned(width)) {
      vectors = !rules_.in_pieces;
      if (vectors) GEMOPS_RETURN_IF_ERROR(Realign(width));
    }
    grip_ = vectors ? Grip::kRowVectors : Grip::kRowElements;
    if (!Kernel(grip_)) grip_ = Grip::kStreamedRowElements;
    CutPieces(kThreads * Share(grip_), kWarp * Share(grip_));

    const auto threads = [&] {
      return CeilDiv(args_.piece_length, Share(grip_));
    };
    const int64_t most = std::min(launcher_.largest_cluster(), kMostClustered) *
                         MostThreads(grip_, rules_);
    if (threads() > most ||
        (HasWideWeights() && !TakesWideWeights(grip_, rules_))) {
      grip_ = vectors ? Grip::kStreamedRowVectors : Grip::kStreamedRowElements;
    } else if (!vectors && threads() <= kWarp && CanStage()) {
      grip_ = Grip::kStagedRowElements;
      args_.lines.backwards = false;
      GEMOPS_RETURN_IF_ERROR(CopyInputsUnless([&](const line::Input& input) {
        return input.outer_stride == lines.length;
      }));
    } else if (threads() <= (vectors ? kFewForVectors : kFewForElements)) {
      grip_ = vectors ? Grip::kShortRowVectors : Grip::kStreamedRowElements;
    }
    // Two vectors make a sector, which one instruction should write whole.
    const int64_t least =
        vectors && rules_.stores && lines.length > width ? 2 : 1;
    const int64_t wanted = std::clamp(threads(), least, most);
    crews_ = Crews(wanted, 1, BlocksFor(wanted));
    return absl::OkStatus();
  }

  // A long row is spread over a cluster, so that a multiprocessor has several
  // blocks, of which one loads while another computes.
  int64_t BlocksFor(int64_t threads) const {
    if (rules_.accumulates) {
      return CeilPowerOfTwo(CeilDiv(threads, MostThreads(grip_, rules_)));
    }
    return std::min<int64_t>(CeilPowerOfTwo(CeilDiv(threads, kThreads)),
                             launcher_.largest_cluster());
  }

  void PlanColumns() {
    const line::Lines& lines = args_.lines;
    grip_ = Grip::kColumnVectors;
    const int64_t most = MostThreads(grip_, rules_);
    const int quad = WidthOf(grip_, size_);
    if (!Kernel(grip_) || lines.inner % quad != 0 || !IsAligned(quad) ||
        (!rules_.in_pieces &&
         lines.length > most * quad * size_ / kSectorBytes * Share(grip_))) {
      grip_ = Grip::kStreamedColumnElements;
    }
    const int64_t items = lines.inner / WidthOf(grip_, size_);
    const int64_t item_bytes = WidthOf(grip_, size_) * size_;
    int64_t across =
        std::min<int64_t>({CeilPowerOfTwo(items), MostAcross(grip_),
                           kBankLineBytes / item_bytes});
    // A streamed piece is read again from the L1 cache.
    const int64_t rounds = IsHeld(grip_) || rules_.stores ? 1 : 4;
    CutPieces(kThreads / across * Share(grip_) * rounds, 1);

    const int64_t down = CeilDiv(
        args_.piece_length, Share(grip_) * (rules_.in_pieces ? rounds : 1));
    const auto is_scarce = [&] {
      return CeilDiv(items, across) * lines.outer < launcher_.multiprocessors();
    };
    while (across * item_bytes > kSectorBytes && across * down > most &&
           (IsHeld(grip_) || is_scarce())) {
      across /= 2;
    }
    crews_ = Crews(std::min(across * down, most), across);
    tiles_ = CeilDiv(items, across);
  }

  // As many as run at once, if each then has a few lines to add up.
  int64_t AccumulatingCrews() const {
    // Vectors of float32 keep memory busy with fewer, which leave fewer sums.
    const int64_t threads =
        MostThreads(grip_, rules_) / (WidthOf(grip_, size_) == 4 ? 2 : 1);
    const int64_t blocks =
        std::max<int64_t>(threads / crews_.GridFor(1).threads, 1);
    const int64_t resident =
        launcher_.multiprocessors() * blocks * crews_.PerBlock() >>
        crews_.shape.cluster_shift;
    // With two lines each, their sums would take as much room as the input.
    const int64_t crews = std::min(resident, CeilDiv(args_.lines.outer, 3));
    return CeilDiv(crews, crews_.PerBlock()) * crews_.PerBlock();
  }

  // Blocks go through dense rows in the order of memory. Short ones are so many
  // that some are always being loaded.
  Lookahead LookaheadFor(int64_t blocks) const {
    const line::Lines& lines = args_.lines;
    const int64_t plane = lines.length * lines.inner;
    const int64_t total = lines.outer * plane * size_;
    const int64_t ahead =
        launcher_.multiprocessors() * kLookaheadBytes / rules_.inputs;
    const int64_t bytes = CeilDiv(total, blocks * kVectorBytes) * kVectorBytes;
    for (int i = 0; i < rules_.inputs; ++i) {
      if (lines.inputs[i].outer_stride != plane) return {};
    }
    if (!IsHeld(grip_) || TakesColumns(grip_) || rules_.accumulates ||
        total < 2 * ahead ||
        (crews_.size < kWarp && grip_ != Grip::kStagedRowElements)) {
      return {};
    }
    const bool backwards = lines.backwards;
    return {backwards ? total - bytes - ahead : ahead,
            backwards ? -bytes : bytes, static_cast<uint64_t>(total - bytes),
            static_cast<uint32_t>(bytes)};
  }

  // With `crews` of 0, each unit gets its own.
  absl::Status Launch(int64_t units_per_outer, int64_t crews) {
    const line::Lines& lines = args_.lines;
    const int64_t most_units = (kMaxCount / 2) >> crews_.shape.cluster_shift;
    if (units_per_outer > most_units ||
        (crews > 0 && lines.outer > most_units)) {
      return absl::UnimplementedError(
          "there are too many lines for one launch");
    }
    const int64_t step = most_units / units_per_outer;
    for (int64_t first = 0; first < lines.outer; first += step) {
      args_.first_outer = first;
      args_.units = std::min(step, lines.outer - first) * units_per_outer;
      args_.crews = crews > 0 ? crews : args_.units;
      const Grid grid = crews_.GridFor(args_.crews);
      if (lines.outer <= step) args_.lookahead = LookaheadFor(grid.blocks);
      GEMOPS_RETURN_IF_ERROR(
          launcher_.LaunchKernel(Kernel(grip_), grid, &args_));
    }
    return absl::OkStatus();
  }

  const LineKernels& kernels_;
  const line::Rules& rules_;
  line::Arena& arena_;
  Launcher& launcher_;
  const int size_;
  LineArguments args_;
  Grip grip_ = Grip::kStreamedRowElements;
  Crews crews_{1};
  int64_t tiles_ = 1;
};

absl::StatusOr<line::Leftovers> RunLines(const line::Compiled& kernels,
                                         const line::Program& program,
                                         const line::Lines& lines,
                                         line::Arena& arena) {
  return LinePlan(static_cast<const LineKernels&>(kernels), lines, arena)
      .Run(program);
}

absl::Status RunTeams(const line::Compiled& kernels,
                      const line::Program& program, line::Teams teams,
                      line::Arena& arena) {
  Launcher& launcher = Launcher::Of(arena.stream());
  // They are bound by the latency of their steps, so all should run at once.
  constexpr int64_t kLargest = int64_t{kWarp} * kWarp;
  const auto fitting = static_cast<int64_t>(
      std::bit_floor<uint64_t>(launcher.multiprocessors() * kLargest /
                               std::max<int64_t>(teams.count, 1)));
  const Crews crews(std::clamp<int64_t>(
      std::min(teams.steps,
               std::max(fitting, CeilDiv(teams.steps, kTeamSteps))),
      1, kLargest));
  TeamArguments args = {crews.shape, 0, 0, launcher.bad_index(), program};
  for (; args.first < teams.count; args.first += args.count) {
    args.count = std::min(teams.count - args.first, kMaxCount);
    GEMOPS_RETURN_IF_ERROR(
        launcher.LaunchKernel(static_cast<const LineKernels&>(kernels).teams,
                              crews.GridFor(args.count), &args));
  }
  return absl::OkStatus();
}

absl::StatusOr<line::Leftovers> RunList(const line::Compiled& kernels,
                                        const line::Program& program,
                                        DType dtype,
                                        absl::Span<const line::Listed> list,
                                        double padding, line::Arena& arena) {
  static_assert(line::kMostListed <= List<int>::kCapacity);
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
  GEMOPS_DECLARE_OR_RETURN(left, arena.Allocate(Widened(dtype), count));
  GEMOPS_RETURN_IF_ERROR(
      LaunchFill(stream, View(&padding, {}),
                 {left.data, left.dtype, {count}, stream.device()}));

  const auto args = std::make_unique<LineListArguments>();
  args->common.crew = Crews(kThreads).shape;
  args->common.down = Divider(kThreads);
  args->common.left = left.data;
  args->common.program = program;
  for (int64_t i = 0; i < std::ssize(list); ++i) {
    const auto [data, length] = list[i];
    if (length == 0) continue;
    args->items.Add(CeilDiv(length, piece_length(length))) = {
        data, length, piece_length(length), i * pieces};
  }
  if (args->items.size > 0) {
    GEMOPS_RETURN_IF_ERROR(Launcher::Of(stream).LaunchKernel(
        static_cast<const LineKernels&>(kernels).list[static_cast<int>(dtype)],
        args->items.blocks(), args.get()));
  }
  // To the teams, each piece has one element.
  return line::Leftovers{left, pieces, 1, pieces};
}

}  // namespace

const line::Engine kLineEngine = {RunLines, RunTeams, RunList};

}  // namespace gemops::cuda
