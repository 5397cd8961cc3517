// Chooses and launches a pointwise kernel.

#include "gemops/engines/map/cuda/engine.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <memory>
#include <utility>

#include "gemops/device/cuda/block.h"
#include "gemops/device/cuda/launcher.h"
#include "gemops/device/status_macros.h"
#include "gemops/ops/cpu/tile.h"
#include "gemops/ops/cuda/split.h"
#include "gemops/ops/iterate.h"
#include "gemops/ops/launch.h"
#include "gemops/ops/promote.h"

namespace gemops::cuda {
namespace {

// Tiles with fewer rows than this have many idle threads. They still gain if
// L2 cannot keep a matrix from one row to the next, and its columns are at
// least kLeastColumnBytes apart.
constexpr int64_t kLeastTileRows = 6;
constexpr int64_t kLeastColumnBytes = 10;

// If a transposed input's neighbours are at most this many elements apart in
// the output, one block reads them, and L1 serves them about as well as a tile.
constexpr int64_t kNearbyElements = 64;

// A tile cuts an axis into runs of at least this many elements, so that a
// warp's accesses still coalesce.
constexpr int64_t kLeastTileRun = 16;

// Up to this many vectors for each multiprocessor, a thread takes only one. A
// short kernel waits for its code and for a thread's arithmetic, not for
// memory.
constexpr int64_t kMostSpread = 4096;

// From this many elements on, packs gain more than a second launch costs.
constexpr int64_t kLeastToSplit = 1 << 20;

// Widens an immediate to at least 32 bits, since kernels read it as a whole
// register.
Immediate AsRegister(Immediate narrow, DType dtype) {
  if (SizeOf(dtype) >= 4) return narrow;
  Immediate wide = {};
  cpu::Cast(&narrow, dtype, &wide,
            IsFloating(dtype) ? DType::kFloat32 : DType::kInt32, 1);
  return wide;
}

int64_t TileCount(int64_t columns, int64_t rows, int64_t width, int64_t area) {
  return CeilDiv(columns, width) * CeilDiv(rows, area / width);
}

// The number of columns in each tile of a matrix. A tile has a warp's worth of
// rows, unless another shape leaves far fewer threads idle.
int64_t TileWidth(int64_t columns, int64_t rows, int element_bytes) {
  const int64_t area = TileArea(element_bytes);
  const auto tiles = [&](int64_t width) {
    return TileCount(columns, rows, width, area);
  };
  int64_t best = area / kWarp;
  for (int64_t width = kThreads; width >= area / kThreads; width /= 2) {
    const bool coalesces = width >= std::min(columns, kLeastTileRun) &&
                           area / width >= std::min(rows, kLeastTileRun);
    if (coalesces && 8 * tiles(width) < 7 * tiles(best)) best = width;
  }
  return best;
}

// One launch: a kernel, with its grid.
class Pass {
 public:
  Pass(const MapKernels& kernels, const Iteration& iteration,
       int64_t l2_cache_bytes)
      : kernels_(kernels),
        iteration_(iteration),
        inner_(iteration.loop.AxisOrUnit(0)),
        element_(SizeOf(iteration.dtype)),
        width_(kVectorBytes / element_),
        access_(ChooseAccess(l2_cache_bytes)),
        outputs_(IsInterpreted() ? kernels.interpreted_outputs
                                 : iteration.outputs) {}

  // The number of slots in the kernel's arguments. The op may leave some
  // unused.
  int slot_count() const {
    return outputs_ +
           (IsInterpreted() ? kernels_.interpreted_inputs : iteration_.inputs);
  }

  template <int kSlotCount>
  absl::Status Launch(Launcher& launcher) const {
    MapArguments<kSlotCount> args;
    for (int s = 0; s < kSlotCount; ++s) {
      const int own = OwnSlot(s);
      Slot& slot = args.slots[s] = iteration_.slots[own];
      slot.immediate = slot.data == nullptr && own < iteration_.slot_count()
                           ? AsRegister(slot.immediate, slot.dtype)
                           : Immediate();
      const int64_t back = iteration_.loop.ReachBack(own);
      slot.data += back;
      args.walker.origin[s] = -back;
      args.repeats[s] = inner_.stride[own] == 0;
    }
    for (int p = 0; p < iteration_.parameter_count; ++p) {
      args.parameters[p] =
          AsRegister(iteration_.parameters[p], TraitsOf(iteration_.dtype).lane);
    }
    args.dtype = iteration_.dtype;
    args.index = kernels_.index;
    args.zero_division = launcher.zero_division();
    args.bad_index = launcher.bad_index();
    args.descends = access_ != Access::kTiles && ChooseDescending(launcher);
    args.is_spread = access_ <= Access::kVectorsBySingle &&
                     iteration_.loop.Count() / width_ <=
                         kMostSpread * launcher.multiprocessors();
    return launcher.LaunchKernel(KernelFor(access_), LayOut(args), &args);
  }

  // Whether the kernel moves single elements only because its one axis does not
  // end with a whole pack.
  bool IsRagged() const {
    return access_ > Access::kPacks && iteration_.loop.rank == 1 &&
           HasRunsOf(kPackElements) &&
           RunsAreAligned(kPackElements, iteration_.slot_count());
  }

 private:
  bool IsInterpreted() const { return access_ >= Access::kPacks; }

  bool ChooseDescending(Launcher& launcher) const {
    const void* inputs[kMaxSlots];
    const Slot& out = iteration_.slots[kResultSlot];
    int64_t widest = SizeOf(out.dtype);
    for (int i = 0; i < iteration_.inputs; ++i) {
      const Slot& in = iteration_.slots[iteration_.outputs + i];
      inputs[i] = in.data;
      if (in.data != nullptr) {
        widest = std::max<int64_t>(widest, SizeOf(in.dtype));
      }
    }
    return launcher.ChooseDescending(absl::MakeSpan(inputs, iteration_.inputs),
                                     out.data,
                                     iteration_.loop.Count() * widest);
  }

  const void* KernelFor(Access access) const {
    return kernels_
        .by_dtype[static_cast<int>(iteration_.dtype)][static_cast<int>(access)];
  }

  // Maps the kernel's slot `s` to the iteration's slot. An output that the op
  // does not have maps to the last slot, which is empty in that case.
  int OwnSlot(int s) const {
    if (s >= outputs_) return s - outputs_ + iteration_.outputs;
    return s < iteration_.outputs ? s : kMaxSlots - 1;
  }

  // Whether the innermost axis has at least `width` elements, and every operand
  // is dense or broadcast along it.
  bool HasRunsOf(int64_t width) const {
    for (int s = 0; s < iteration_.slot_count(); ++s) {
      if (inner_.stride[s] != 0 &&
          inner_.stride[s] != SizeOf(iteration_.slots[s].dtype)) {
        return false;
      }
    }
    return inner_.size >= width;
  }

  // Whether the runs of `width` elements are aligned in slots [0, slots).
  bool RunsAreAligned(int64_t width, int slots) const {
    for (int s = 0; s < slots; ++s) {
      const int64_t bytes = width * inner_.stride[s];
      if (bytes != 0 && !IsAligned(iteration_, s, iteration_.loop, 1,
                                   std::min<int64_t>(bytes, kVectorBytes))) {
        return false;
      }
    }
    return true;
  }

  bool SuitsVectors() const {
    const int slots = iteration_.slot_count();
    const int first_value = kSourceSlot + kernels_.conditions;
    const int last = iteration_.inputs > 1 ? slots - 1 : slots;
    bool some_repeat = false;
    for (int s = 0; s < slots; ++s) {
      const Slot& slot = iteration_.slots[s];
      if (s >= kSourceSlot && s < first_value) {
        if (inner_.stride[s] == 0) return false;
      } else if (s == kResultSlot && kernels_.tests) {
        if (slot.dtype != DType::kBool) return false;
      } else if (slot.data != nullptr && slot.dtype != iteration_.dtype) {
        return false;
      }
      some_repeat |= s < last && inner_.stride[s] == 0;
    }
    return KernelFor(Access::kVectors) != nullptr &&
           (iteration_.loop.rank == 1 || inner_.size % width_ == 0) &&
           HasRunsOf(width_) &&
           RunsAreAligned(width_, some_repeat ? slots : first_value);
  }

  // Whether a slot is dense over the whole nest, in aligned runs of `width`.
  bool IsFlat(int s, int64_t width = kPackElements) const {
    int64_t stride = SizeOf(iteration_.slots[s].dtype);
    bool flat = IsAligned(iteration_, s, iteration_.loop, iteration_.loop.rank,
                          std::min<int64_t>(width * stride, kVectorBytes));
    for (const NestAxis& axis : iteration_.loop) {
      flat = flat && axis.stride[s] == stride;
      stride *= axis.size;
    }
    return flat;
  }

  bool SuitsCycles() const {
    const Nest& loop = iteration_.loop;
    if (KernelFor(Access::kVectorsByCycle) == nullptr ||
        loop.Count() < width_) {
      return false;
    }
    for (int s = 0; s <= kCycleSlot; ++s) {
      if (iteration_.slots[s].dtype != iteration_.dtype) return false;
    }
    return loop.rank > 1 && IsFlat(kResultSlot, width_) &&
           IsFlat(kSourceSlot, width_) &&
           std::ranges::count_if(loop, [](const NestAxis& axis) {
             return axis.stride[kCycleSlot] != 0;
           }) == 1;
  }

  // The inputs that are not flat must be broadcast, so that caches serve them.
  bool SuitsFlat() const {
    const Nest& loop = iteration_.loop;
    bool suits = KernelFor(Access::kFlat) != nullptr &&
                 iteration_.outputs == 1 && IsFlat(kResultSlot);
    for (int s = kSourceSlot; suits && s < iteration_.slot_count(); ++s) {
      suits = IsFlat(s) || std::ranges::any_of(loop, [s](const NestAxis& axis) {
                return axis.stride[s] == 0;
              });
    }
    return suits;
  }

  // Whether an input is transposed, and tiles would read it faster than single
  // elements do.
  bool SuitsTiles(int64_t l2_cache_bytes) const {
    const Nest& loop = iteration_.loop;
    const int turned = TransposedAxis(iteration_);
    if (turned == 0) return false;
    const int64_t area = TileArea(element_);
    const int64_t rows = loop.axes[turned].size;
    const int64_t width = TileWidth(inner_.size, rows, element_);
    // The share of the tiles' threads that have an element.
    const double busy_share =
        static_cast<double>(inner_.size * rows) /
        static_cast<double>(area * TileCount(inner_.size, rows, width, area));
    // How far apart in the output the input's neighbours land.
    int64_t apart = 1;
    for (int i = 0; i < turned; ++i) apart *= loop.axes[i].size;
    if (apart <= kNearbyElements || apart * rows <= area) {
      // Single elements are then fast, so tiles must be nearly full to win.
      return inner_.size >= kWarp / 4 && busy_share >= 0.75;
    }
    int64_t column_bytes = 0;
    for (int s = iteration_.outputs; s < iteration_.slot_count(); ++s) {
      column_bytes = std::max(column_bytes, std::abs(inner_.stride[s]));
    }
    const bool rereads_memory = column_bytes >= kLeastColumnBytes &&
                                apart * column_bytes > l2_cache_bytes / 2;
    return busy_share >= 0.25 && (rows >= kLeastTileRows || rereads_memory);
  }

  Access ChooseAccess(int64_t l2_cache_bytes) const {
    const int slots = iteration_.slot_count();
    if (SuitsVectors()) {
      return iteration_.inputs > 1 && inner_.stride[slots - 1] == 0
                 ? Access::kVectorsBySingle
                 : Access::kVectors;
    }
    if (SuitsCycles()) return Access::kVectorsByCycle;
    if (inner_.size % kPackElements == 0 && HasRunsOf(kPackElements) &&
        RunsAreAligned(kPackElements, slots)) {
      return Access::kPacks;
    }
    if (SuitsTiles(l2_cache_bytes)) return Access::kTiles;
    return SuitsFlat() ? Access::kFlat : Access::kElements;
  }

  // Fills in the arguments by which blocks locate their work, and returns the
  // number of blocks.
  template <int kSlotCount>
  int64_t LayOut(MapArguments<kSlotCount>& args) const {
    switch (access_) {
      case Access::kVectorsByCycle:
        return LayOutCycles(args);
      case Access::kFlat:
        return LayOutFlat(args);
      case Access::kTiles:
        return LayOutTiles(args);
      default:
        return LayOutRuns(args);
    }
  }

  template <int kSlotCount>
  int64_t LayOutRuns(MapArguments<kSlotCount>& args) const {
    int64_t width = access_ == Access::kPacks ? kPackElements : 1;
    int64_t per_thread = ElementsPerThread(element_) / width;
    if (!IsInterpreted()) {
      width = width_;
      per_thread =
          args.is_spread
              ? 1
              : VectorsPerThread(iteration_.inputs - kernels_.conditions -
                                 (access_ == Access::kVectorsBySingle));
      args.misaligned = !RunsAreAligned(width, iteration_.slot_count());
    }
    const Nest runs = Coarsen(iteration_.loop, width);
    args.count = runs.Count();
    args.tail = inner_.size % width;
    args.walker.Follow(runs, [&](int s) { return OwnSlot(s); });
    return CeilDiv(args.count, kThreads * per_thread);
  }

  template <int kSlotCount>
  int64_t LayOutCycles(MapArguments<kSlotCount>& args) const {
    const NestAxis* axis = iteration_.loop.begin();
    int64_t hold = 1;
    for (; axis->stride[kCycleSlot] == 0; ++axis) hold *= axis->size;
    args.cycle = {Divider(hold), Divider(axis->size),
                  static_cast<uint32_t>(axis->stride[kCycleSlot])};
    args.count = iteration_.loop.Count() / width_;
    args.tail = iteration_.loop.Count() % width_;
    return CeilDiv(args.count, kThreads * VectorsPerThread(1));
  }

  template <int kSlotCount>
  int64_t LayOutFlat(MapArguments<kSlotCount>& args) const {
    for (int s = 0; s < kSlotCount; ++s) {
      args.pack_bytes[s] =
          IsFlat(OwnSlot(s)) ? kPackElements * SizeOf(args.slots[s].dtype) : 0;
    }
    args.count = iteration_.loop.Count();
    args.walker.Follow(iteration_.loop, [&](int s) { return OwnSlot(s); });
    return CeilDiv(iteration_.loop.Count(),
                   kThreads * ElementsPerThread(element_));
  }

  template <int kSlotCount>
  int64_t LayOutTiles(MapArguments<kSlotCount>& args) const {
    const Nest& loop = iteration_.loop;
    const int turned = TransposedAxis(iteration_);
    const NestAxis& rows = loop.axes[turned];
    const auto cut = [](auto& axis, int64_t size, int64_t side) {
      axis.size = size;
      axis.shift = std::countr_zero<uint64_t>(side);
      axis.tiles = Divider(CeilDiv(size, side));
    };
    const int64_t width = TileWidth(inner_.size, rows.size, element_);
    cut(args.columns, inner_.size, width);
    cut(args.rows, rows.size, TileArea(element_) / width);
    for (int s = 0; s < kSlotCount; ++s) {
      const int64_t across = inner_.stride[OwnSlot(s)];
      const int64_t down = rows.stride[OwnSlot(s)];
      args.columns.stride[s] = across;
      args.rows.stride[s] = down;
      args.turns[s] = across != 0 && Spacing(down) < Spacing(across);
    }
    Nest planes;
    for (int i = 1; i < loop.rank; ++i) {
      if (i != turned) planes.Append(loop.axes[i]);
    }
    args.walker.Follow(planes, [&](int s) { return OwnSlot(s); });
    return planes.Count() * args.columns.tiles.divisor *
           args.rows.tiles.divisor;
  }

  const MapKernels& kernels_;
  const Iteration& iteration_;
  const NestAxis& inner_;
  const int element_;
  const int64_t width_;
  const Access access_;
  const int outputs_;
};

// Pass::Launch for each slot count, indexed by that count minus 2.
constexpr auto kLaunches =
    []<int... kMore>(std::integer_sequence<int, kMore...>) {
      return std::array{&Pass::Launch<2 + kMore>...};
    }(std::make_integer_sequence<int, kMaxSlots - 1>());

absl::Status LaunchPart(const MapKernels& kernels, Launcher& launcher,
                        const Iteration& part) {
  const Pass pass(kernels, part, launcher.l2_cache_bytes());
  const int64_t count = part.loop.Count();
  if (count < kLeastToSplit || !pass.IsRagged()) {
    return (pass.*kLaunches[pass.slot_count() - 2])(launcher);
  }
  Iteration piece = part;
  NestAxis& axis = piece.loop.axes[0];
  axis.size -= count % kPackElements;
  GEMOPS_RETURN_IF_ERROR(LaunchPart(kernels, launcher, piece));
  for (int s = 0; s < piece.slot_count(); ++s) {
    piece.slots[s].data += axis.size * axis.stride[s];
  }
  axis.size = count % kPackElements;
  return LaunchPart(kernels, launcher, piece);
}

absl::Status Run(const Compiled& kernels, const Stream& stream,
                 const Iteration& iteration) {
  return LaunchInParts(iteration, std::numeric_limits<uint32_t>::max(),
                       [&](const Iteration& part) {
                         return LaunchPart(
                             static_cast<const MapKernels&>(kernels),
                             Launcher::Of(stream), part);
                       });
}

absl::Status RunStrips(const Compiled& compiled, const Stream& stream,
                       const Iteration& first, absl::Span<const Strip> strips) {
  const auto& kernels = static_cast<const MapKernels&>(compiled);
  const void* kernel = kernels.by_dtype[static_cast<int>(first.dtype)]
                                       [static_cast<int>(Access::kStrips)];
  if (kernel == nullptr) return absl::UnimplementedError("");
  Launcher& launcher = Launcher::Of(stream);
  const auto args = std::make_unique_for_overwrite<StripArguments>();
  args->dtype = first.dtype;
  args->index = kernels.index;
  args->zero_division = launcher.zero_division();
  args->bad_index = launcher.bad_index();
  for (int s = 0; s < kStripSlots; ++s) {
    args->slots[s] = first.slots[s];
    args->repeats[s] = first.loop.axes[0].stride[s] == 0;
  }
  const auto flush = [&] {
    absl::Status status =
        launcher.LaunchKernel(kernel, args->strips.blocks(), args.get());
    args->strips.size = 0;
    return status;
  };

  const int64_t per_block = kThreads * ElementsPerThread(SizeOf(first.dtype));
  for (const Strip& strip : strips) {
    const int64_t blocks = CeilDiv(strip.count, per_block);
    if (!args->strips.HasRoomFor(blocks)) GEMOPS_RETURN_IF_ERROR(flush());
    Strip& own = args->strips.Add(blocks) = strip;
    for (int s = kSourceSlot; s < first.slot_count(); ++s) {
      if (first.slots[s].data != nullptr) continue;
      own.slots[s].immediate =
          AsRegister(strip.slots[s].immediate, first.slots[s].dtype);
    }
    for (int p = 0; p < first.parameter_count; ++p) {
      own.parameters[p] =
          AsRegister(strip.parameters[p], TraitsOf(first.dtype).lane);
    }
  }
  return flush();
}

}  // namespace

const Engine kMapEngine = {Run, RunStrips};

}  // namespace gemops::cuda
