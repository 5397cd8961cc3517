// Copies on a GPU. They run as the identity op, except for transposes of narrow
// elements, which have their own kernels.

#include <algorithm>
#include <cstdint>
#include <limits>

#include "gemops/device/cuda/block.h"
#include "gemops/device/cuda/launcher.h"
#include "gemops/engines/map/cuda/transpose.h"
#include "gemops/ops/cuda/split.h"
#include "gemops/ops/iterate.h"
#include "gemops/ops/launch.h"

namespace gemops {

namespace compiled {
const Compiled* IdentityOnAccelerator(int);
}  // namespace compiled

namespace cuda {
namespace {

// Returns the axis that is dense in the source, if the transposing kernel can
// do this copy, or else 0.
int AxisToTurn(const Iteration& copy) {
  const Nest& loop = copy.loop;
  const int64_t element = SizeOf(copy.dtype);
  const int turned = element <= 2 ? TransposedAxis(copy) : 0;
  if (turned == 0 || loop.Count() > kMaxCount) return 0;
  for (const int s : {kResultSlot, kSourceSlot}) {
    const NestAxis& dense = loop.axes[s == kResultSlot ? 0 : turned];
    int64_t edges = reinterpret_cast<intptr_t>(copy.slots[s].data);
    for (const NestAxis& axis : loop) {
      edges |= &axis == &dense ? axis.size * element : axis.stride[s];
    }
    if (copy.slots[s].dtype != copy.dtype || dense.stride[s] != element ||
        edges % kVectorBytes != 0 ||
        dense.size * element < kTurnedSideBytes / 4 || loop.ReachBack(s) != 0 ||
        loop.Reach(s) > std::numeric_limits<uint32_t>::max()) {
      return 0;
    }
  }
  return turned;
}

[[gnu::noinline]] absl::Status Transpose(Launcher& launcher,
                                         const Iteration& copy, int turned) {
  const NestAxis& columns = copy.loop.axes[0];
  const NestAxis& rows = copy.loop.axes[turned];
  const int64_t side = kTurnedSideBytes / SizeOf(copy.dtype);
  TransposeArguments args = {
      .to = copy.slots[kResultSlot].data,
      .from = copy.slots[kSourceSlot].data,
      .rows = static_cast<uint32_t>(rows.size),
      .columns = static_cast<uint32_t>(columns.size),
      .to_row_stride = static_cast<uint32_t>(rows.stride[kResultSlot]),
      .from_column_stride = static_cast<uint32_t>(columns.stride[kSourceSlot]),
      .squares_down = Divider(CeilDiv(rows.size, side)),
      .squares_across = Divider(CeilDiv(columns.size, side)),
      .planes = {}};
  Nest planes;
  for (int i = 1; i < copy.loop.rank; ++i) {
    if (i != turned) planes.Append(copy.loop.axes[i]);
  }
  args.planes.Follow(planes, [](int s) { return s; });
  return launcher.LaunchKernel(
      TransposeKernel(SizeOf(copy.dtype)),
      planes.Count() * args.squares_down.divisor * args.squares_across.divisor,
      &args);
}

absl::Status Run(const Compiled&, const Stream& stream, const Iteration& copy) {
  const int turned = AxisToTurn(copy);
  if (turned != 0) return Transpose(Launcher::Of(stream), copy, turned);
  const Compiled& identity = *compiled::IdentityOnAccelerator(0);
  return identity.engine->run(identity, stream, copy);
}

absl::Status RunStrips(const Compiled&, const Stream& stream,
                       const Iteration& first, absl::Span<const Strip> strips) {
  const Compiled& identity = *compiled::IdentityOnAccelerator(0);
  return identity.engine->run_strips(identity, stream, first, strips);
}

}  // namespace
}  // namespace cuda

namespace compiled {
const Compiled* CopyOnAccelerator(int) {
  static constexpr Engine kEngine = {cuda::Run, cuda::RunStrips};
  static constexpr Compiled kCopy = {&kEngine};
  return &kCopy;
}
}  // namespace compiled

}  // namespace gemops
