#include "gemops/engines/scan/cuda/kernels.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <numeric>

#include "gemops/device/cuda/launcher.h"
#include "gemops/device/status_macros.h"
#include "gemops/engines/map/copy.h"
#include "gemops/engines/scan/engine.h"
#include "gemops/ops/launch.h"

namespace gemops::scan {
namespace {

using cuda::CeilDiv;
using cuda::kThreads;
using cuda::Launcher;

bool IsAligned(const Scan& scan) {
  return (reinterpret_cast<uintptr_t>(scan.in) |
          reinterpret_cast<uintptr_t>(scan.values) |
          reinterpret_cast<uintptr_t>(scan.indices)) %
             cuda::kVectorBytes ==
         0;
}

absl::Status LaunchRows(const Stream& stream, const Scan& scan) {
  const ScanKernel kernel = RowKernel(scan.dtype, scan.scanner);
  const int64_t capacity = int64_t{kThreads} * kernel.packs * kernel.width;
  const int64_t count = scan.outer * scan.length;
  // Tiles that hold whole rows do not depend on each other, which is worth
  // leaving up to half of the threads idle.
  const int64_t aligned_rows = std::lcm<int64_t>(scan.length, kernel.width);
  const int64_t whole = capacity / aligned_rows * aligned_rows;
  const bool are_apart = count <= capacity || 2 * whole >= capacity;
  RowArguments args = {
      scan, IsAligned(scan),
      static_cast<uint32_t>(are_apart && count > capacity ? whole : capacity),
      cuda::Divider(std::min(scan.length, 2 * capacity)), nullptr};
  const int64_t tiles = CeilDiv(count, args.tile);

  Scratch tile_states(stream);
  if (!are_apart) {
    const int bits = std::bit_width<uint64_t>(CeilDiv(scan.length, capacity));
    const int64_t words =
        (bits / kBranchBits + 1) * tiles * kernel.state_bytes / 4;
    GEMOPS_RETURN_IF_ERROR(tile_states.Allocate(words * sizeof(uint64_t)));
    args.tile_states = reinterpret_cast<uint64_t*>(tile_states.data());
    GEMOPS_RETURN_IF_ERROR(
        LaunchFill(stream, Scalar(0).view(),
                   MutableView(tile_states.data(), DType::kInt64, {words},
                               stream.device())));
  }
  return Launcher::Of(stream).LaunchKernel(kernel.function, tiles, &args);
}

// Returns the width of a thread group, in packs. It narrows the group, so that
// more blocks share the work, as long as the columns are long enough to occupy
// all of a block's groups.
int64_t GroupSizeOf(const Scan& scan, const ScanKernel& kernel, int64_t packs,
                    int multiprocessors) {
  const int64_t all_packs = scan.outer * packs;
  int64_t group_size = kThreads;
  for (; group_size > 1; group_size /= 2) {
    const int64_t bytes = group_size * kernel.width * SizeOf(scan.dtype);
    const int64_t strips = CeilDiv(all_packs, group_size);
    const bool wants_more = bytes > 128 && strips < 16 * multiprocessors;
    if (kThreads / group_size * kernel.packs >= scan.length ||
        (group_size / 2 < packs && !wants_more)) {
      break;
    }
  }
  return group_size;
}

absl::Status LaunchColumns(const Stream& stream, const Scan& scan) {
  Launcher& launcher = Launcher::Of(stream);
  const ScanKernel kernel = ColumnKernel(scan.dtype, scan.scanner);
  const int64_t packs = CeilDiv(scan.inner, kernel.width);
  const int64_t group_size =
      GroupSizeOf(scan, kernel, packs, launcher.multiprocessors());
  const int64_t strips = CeilDiv(scan.outer * packs, group_size);
  // Cutting columns into pieces reads the input twice, so it is done only if
  // most of the GPU would otherwise be idle.
  const int64_t step = kThreads / group_size * kernel.packs;
  const int64_t steps = CeilDiv(scan.length, step);
  const int64_t wanted = 2 * strips < launcher.multiprocessors() && steps > 4
                             ? 4 * launcher.multiprocessors() / strips
                             : 1;
  ColumnArguments args = {scan,
                          IsAligned(scan) && scan.inner % kernel.width == 0,
                          packs,
                          std::countr_zero<uint64_t>(group_size),
                          cuda::Divider(strips),
                          CeilDiv(steps, wanted) * step,
                          nullptr,
                          /*leaves_totals=*/false};
  const int64_t pieces = CeilDiv(scan.length, args.piece);

  Scratch totals(stream);
  if (pieces > 1) {
    GEMOPS_RETURN_IF_ERROR(totals.Allocate(pieces * scan.outer * packs *
                                           kernel.width * kernel.state_bytes));
    args.totals = totals.data();
    ColumnArguments first = args;
    first.leaves_totals = true;
    GEMOPS_RETURN_IF_ERROR(
        launcher.LaunchKernel(kernel.function, strips * (pieces - 1), &first));
  }
  return launcher.LaunchKernel(kernel.function, strips * pieces, &args);
}

}  // namespace

absl::Status RunOnAccelerator(const Stream& stream, const Scan& scan) {
  return scan.inner == 1 ? LaunchRows(stream, scan)
                         : LaunchColumns(stream, scan);
}

}  // namespace gemops::scan
