#include "gemops/engines/count/engine.h"

#include <algorithm>
#include <cstdint>

#include "gemops/device/cuda/launcher.h"
#include "gemops/engines/count/cuda/kernels.h"
#include "gemops/ops/cuda/walker.h"

namespace gemops::count {
namespace {

using cuda::CeilDiv;
using cuda::Launcher;

// Blocks that each take at least `least` elements, and all run at once. None
// takes so many that its own bins could overflow.
int64_t BlocksFor(const Launcher& launcher, const Ints& ints, int64_t least) {
  return std::max(std::min<int64_t>(CeilDiv(ints.size, least),
                                    8 * launcher.multiprocessors()),
                  CeilDiv(ints.size, cuda::kMaxCount));
}

absl::Status Launch(Launcher& launcher, const TileCounts& work) {
  return launcher.LaunchKernel(
      TileCountKernel(),
      CeilDiv(work.mask.tiles(), cuda::kThreads / cuda::kWarp), &work);
}

absl::Status Launch(Launcher& launcher, const Compaction& work) {
  const Checked<Compaction> args = {work, launcher.bad_index()};
  return launcher.LaunchKernel(CompactionKernel(work), work.mask.tiles(),
                               &args);
}

absl::Status Launch(Launcher& launcher, const Expansion& work) {
  const Checked<Expansion> args = {work, launcher.bad_index()};
  return launcher.LaunchKernel(ExpansionKernel(work.dtype),
                               CeilDiv(std::max(work.count, work.size), kTile),
                               &args);
}

absl::Status Launch(Launcher& launcher, const Greatest& work) {
  return launcher.LaunchKernel(GreatestKernel(),
                               BlocksFor(launcher, work.input, kTile), &work);
}

absl::Status Launch(Launcher& launcher, const Histogram& work) {
  // More would leave room for too few blocks on a multiprocessor.
  constexpr int64_t kMostSharedBytes = 40 << 10;
  const int64_t bytes =
      work.bin_count * (work.dtype == DType::kFloat64 ? 8 : 4);
  const bool in_shared = bytes <= kMostSharedBytes;
  const int64_t least = std::max(kTile, in_shared ? 4 * work.bin_count : 0);
  return launcher.LaunchKernel(
      HistogramKernel(work.dtype, in_shared),
      {.blocks = BlocksFor(launcher, work.input, least),
       .shared_bytes = in_shared ? static_cast<int>(bytes) : 0},
      &work);
}

}  // namespace

absl::Status RunOnAccelerator(const Stream& stream, const Work& work) {
  return std::visit(
      [&](const auto& own) { return Launch(Launcher::Of(stream), own); }, work);
}

}  // namespace gemops::count
