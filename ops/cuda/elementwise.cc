// Chooses and launches an elementwise kernel.

#include "gemops/ops/cuda/elementwise.h"

#include <algorithm>
#include <cstdint>
#include <limits>

#include "gemops/device/cuda/block.h"
#include "gemops/device/cuda/launcher.h"
#include "gemops/ops/cpu/tile.h"
#include "gemops/ops/cuda/split.h"
#include "gemops/ops/launch.h"
#include "gemops/ops/layout.h"

namespace gemops::cuda {
namespace {

// With a shorter side most of a tile would be idle, and the caches already
// serve such a transposition well.
constexpr int64_t kLeastTileSide = 12;

// Whether every operand stays put or is dense along `width` elements or more.
bool HasRunsOf(const Plan& plan, int64_t width) {
  const Axis inner = plan.loop.AxisOrUnit(0);
  for (int s = 0; s < kSlots; ++s) {
    if (inner.stride[s] != 0 &&
        inner.stride[s] != SizeOf(plan.slots[s].dtype)) {
      return false;
    }
  }
  return inner.size >= width;
}

// Whether the runs of `width` elements are aligned in slots [0, slots).
bool RunsAreAligned(const Plan& plan, int64_t width, int slots = kSlots) {
  for (int s = 0; s < slots; ++s) {
    const int64_t bytes = width * plan.loop.axes[0].stride[s];
    if (bytes != 0 && !IsAligned(plan, s, plan.loop, 1,
                                 std::min<int64_t>(bytes, kVectorBytes))) {
      return false;
    }
  }
  return true;
}

Access ChooseAccess(const Plan& plan) {
  const Axis inner = plan.loop.AxisOrUnit(0);
  const int64_t columns = inner.size;
  const int64_t width = kVectorBytes / SizeOf(plan.dtype);
  const bool converts = std::ranges::any_of(plan.slots, [&](const Slot& slot) {
    return slot.data != nullptr && slot.dtype != plan.dtype;
  });
  if (!converts && (plan.loop.rank == 1 || columns % width == 0) &&
      HasRunsOf(plan, width) &&
      RunsAreAligned(plan, width,
                     inner.stride[kFirstSlot] == 0 ? kSlots : kFirstSlot)) {
    return inner.stride[kSecondSlot] == 0 ? Access::kVectorsBySingle
                                          : Access::kVectors;
  }
  if (columns % kPackElements == 0 && HasRunsOf(plan, kPackElements) &&
      RunsAreAligned(plan, kPackElements)) {
    return Access::kPacks;
  }
  const int rows = TransposedAxis(plan);
  return rows != 0 &&
                 std::min(columns, plan.loop.axes[rows].size) >= kLeastTileSide
             ? Access::kTiles
             : Access::kElements;
}

// Kernels take an immediate as a whole register.
Slot Widened(Slot slot) {
  if (slot.role == Slot::Role::kImmediate && SizeOf(slot.dtype) < 4) {
    const Immediate narrow = slot.immediate;
    cpu::Cast(&narrow, slot.dtype, &slot.immediate,
              IsFloating(slot.dtype) ? DType::kFloat32 : DType::kInt32, 1);
  }
  return slot;
}

// These two fill in how blocks find their work, and return how many there are.

int64_t LayOutRuns(const Loop& loop, int64_t width, int64_t per_thread,
                   ElementwiseArguments& args) {
  const Loop runs = Coarsen(loop, width);
  args.count = runs.Count();
  args.tail = loop.AxisOrUnit(0).size % width;
  args.walker = Walker<uint32_t>(runs);
  return CeilDiv(args.count, kThreads * per_thread);
}

int64_t LayOutTiles(const Plan& plan, ElementwiseArguments& args) {
  const auto tiled = [](const Axis& axis, int64_t side) {
    ElementwiseArguments::TileAxis tiled = {static_cast<uint32_t>(axis.size),
                                            Divider(CeilDiv(axis.size, side)),
                                            {}};
    std::ranges::copy(axis.stride, tiled.stride);
    return tiled;
  };
  const int rows = TransposedAxis(plan);
  args.columns = tiled(plan.loop.axes[0], TileColumns(plan.dtype));
  args.rows = tiled(plan.loop.axes[rows], kTileRows);
  Loop planes;
  for (int i = 1; i < plan.loop.rank; ++i) {
    if (i != rows) planes.Append(plan.loop.axes[i]);
  }
  args.walker = Walker<uint32_t>(planes);
  return planes.Count() * args.columns.tiles.divisor * args.rows.tiles.divisor;
}

absl::Status LaunchPart(const ElementwiseKernels& kernels, Launcher& launcher,
                        const Plan& plan) {
  ElementwiseArguments args;
  for (int s = 0; s < kSlots; ++s) {
    args.slots[s] = Widened(plan.slots[s]);
    args.repeats[s] = plan.loop.AxisOrUnit(0).stride[s] == 0;
  }
  args.parameter = Widened(plan.parameter).immediate;
  args.dtype = plan.dtype;
  args.zero_division = launcher.zero_division();

  const Access access = ChooseAccess(plan);
  const int elements = ElementsPerThread(plan.dtype);
  const int64_t width = kVectorBytes / SizeOf(plan.dtype);
  int64_t blocks = 0;
  switch (access) {
    case Access::kVectors:
    case Access::kVectorsBySingle:
      args.misaligned = !RunsAreAligned(plan, width);
      blocks = LayOutRuns(plan.loop, width,
                          VectorsPerThread(access == Access::kVectors), args);
      break;
    case Access::kPacks:
      blocks =
          LayOutRuns(plan.loop, kPackElements, elements / kPackElements, args);
      break;
    case Access::kTiles:
      blocks = LayOutTiles(plan, args);
      break;
    case Access::kElements:
      blocks = LayOutRuns(plan.loop, 1, elements, args);
      break;
  }
  return launcher.LaunchKernel(
      kernels.by_dtype[static_cast<int>(plan.dtype)][static_cast<int>(access)],
      blocks, &args);
}

absl::Status Run(const Compiled& kernels, const Stream& stream,
                 const Plan& plan) {
  return LaunchInParts(
      plan, std::numeric_limits<uint32_t>::max(), [&](const Plan& part) {
        return LaunchPart(static_cast<const ElementwiseKernels&>(kernels),
                          Launcher::Of(stream), part);
      });
}

}  // namespace

const Engine kElementwiseEngine = {Run};

}  // namespace gemops::cuda
