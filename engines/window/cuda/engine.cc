#include "gemops/engines/window/engine.h"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "gemops/device/cuda/launcher.h"
#include "gemops/device/status_macros.h"
#include "gemops/engines/window/cuda/kernels.h"

namespace gemops::window {
namespace {

using cuda::CeilDiv;
using cuda::Divider;
using cuda::Launcher;

// The greatest power of two, up to a vector, that divides each of `values`.
int AlignmentOf(auto... values) {
  const auto bits = (uintptr_t{cuda::kVectorBytes} | ... | uintptr_t(values));
  return static_cast<int>(bits & -bits);
}

// How many times over each of `threads` threads can take on more work, up to
// `most`. The launch must still fill the GPU several times, or its last wave
// would leave much of that idle.
int64_t Repeats(const Launcher& launcher, int64_t threads, int64_t most) {
  constexpr int64_t kWaves = 6;
  return std::clamp<int64_t>(
      threads / (kWaves * 1024 * launcher.multiprocessors()), 1, most);
}

// Launches `threads` threads for each `kernel.planes` planes, in as many
// launches as keep their numbers within 31 bits. `element_bytes` is the size of
// what `args.work` counts channels in.
absl::Status LaunchPlanes(Launcher& launcher, const WindowKernel& kernel,
                          Arguments args, int64_t threads, int element_bytes) {
  Work& work = args.work;
  const int64_t most = cuda::kMaxCount /
                       std::max<int64_t>(threads, kernel.planes) *
                       kernel.planes;
  for (int64_t left = work.planes; left > 0; left -= work.planes) {
    work.planes = std::min(left, most);
    args.plane_step = CeilDiv(work.planes, kernel.planes);
    args.threads = args.plane_step * threads;
    GEMOPS_RETURN_IF_ERROR(launcher.LaunchKernel(
        kernel.function, CeilDiv(args.threads, cuda::kThreads), &args));
    work.source += work.planes * work.source_plane() * element_bytes;
    work.result += work.planes * work.result_plane() * element_bytes;
    if (work.indices != nullptr) {
      work.indices += work.planes * (work.is_backward ? work.source_plane()
                                                      : work.result_plane());
    }
  }
  return absl::OkStatus();
}

absl::Status LaunchCopy(Launcher& launcher, Work work) {
  // A pixel's channels move in the widest elements that alignment allows.
  const int64_t pixel_bytes = int64_t{work.channels} * SizeOf(work.dtype);
  const int element_bytes = AlignmentOf(work.source, work.result, pixel_bytes);
  work.channels = static_cast<int32_t>(pixel_bytes / element_bytes);
  const bool doubles = work.method == Method::kNearest && work.channels == 1 &&
                       work.columns.scale == 0.5 &&
                       work.columns.output == 2 * work.columns.input &&
                       work.columns.output < (1 << 23) &&
                       AlignmentOf(work.source, work.result,
                                   int64_t{work.columns.output} *
                                       element_bytes) == cuda::kVectorBytes;
  WindowKernel kernel = CopyKernel(
      element_bytes,
      AlignmentOf(work.result, work.result_plane() * element_bytes), doubles);
  const int64_t packs = work.result_plane() / kernel.width;
  // Finding a wide pack's sources takes longer than copying it in a few planes.
  // So a thread then has more planes, if there is work to spare.
  kernel.planes *=
      static_cast<int>(Repeats(launcher, packs * work.planes / kernel.planes,
                               kernel.width >= 8 && !doubles ? 4 : 1));
  Arguments args = {};
  args.work = work;
  args.channels = Divider(work.channels);
  args.columns = Divider(work.columns.output);
  args.packs = Divider(packs);
  return LaunchPlanes(launcher, kernel, args, packs, element_bytes);
}

WindowKernel KernelFor(const Work& work, Walk walk) {
  const Combination combination = work.combination();
  if (combination == Combination::kMax) {
    return MaxKernel(work.dtype, walk, work.indices != nullptr);
  }
  if (combination == Combination::kMaxGradient) {
    return MaxGradientKernel(work.dtype, walk);
  }
  return work.method == Method::kLinear && !work.is_backward
             ? BlendKernel(work.dtype, walk)
             : SumKernel(work.dtype, walk, combination);
}

// The kernel in which a thread has the most elements, among those that suit.
WindowKernel ChooseKernel(const Work& work, int64_t resident_threads) {
  // Where a result reads much, threads are few, and each keeps many lines of
  // the L1 cache in use. Both favour threads that have less.
  constexpr int64_t kLargeWindow = 25;
  const int64_t results = work.planes * work.result_plane();
  const bool reads_much =
      work.source_plane() >= kLargeWindow * work.result_plane();
  for (const Walk walk : {Walk::kVector, Walk::kPlanes}) {
    const WindowKernel kernel = KernelFor(work, walk);
    const int pack_bytes = kernel.width * SizeOf(work.dtype);
    const bool is_aligned =
        work.channels % kernel.width == 0 &&
        AlignmentOf(work.source, work.result) >= pack_bytes &&
        AlignmentOf(work.indices) >= std::min(8 * kernel.width, 16);
    const bool has_too_much =
        reads_much &&
        (kernel.planes > 1 || results < resident_threads * kernel.width / 4);
    if (is_aligned && 2 * work.planes > kernel.planes && !has_too_much) {
      return kernel;
    }
  }
  return KernelFor(work, Walk::kSingle);
}

absl::Status LaunchCombine(Launcher& launcher, const Work& work) {
  WindowKernel kernel =
      ChooseKernel(work, int64_t{2048} * launcher.multiprocessors());
  const int height = work.ResultSize(work.rows);
  const int width = work.ResultSize(work.columns);
  const int64_t row_threads = int64_t{work.channels} / kernel.width * width;
  const int64_t all_threads =
      row_threads * height * CeilDiv(work.planes, kernel.planes);
  // Where a result has few taps, finding them takes longer than reading them.
  // So a thread uses them for several batches of planes, or else finds its
  // columns once for several rows, as a blend must to keep the rows that it has
  // read.
  const bool blends =
      work.method == Method::kLinear && !work.is_backward && height > 1;
  const bool reads_little =
      4 * work.result_plane() >= work.source_plane() || work.is_backward;
  const int64_t repeats = Repeats(launcher, all_threads, reads_little ? 8 : 1);
  const int64_t batches =
      blends ? 1 : std::min(repeats, CeilDiv(work.planes, kernel.planes));
  kernel.planes *= static_cast<int>(batches);
  // Short rows would leave a warp's threads far apart in memory.
  const int64_t bands =
      CeilDiv(height, row_threads >= cuda::kWarp ? repeats / batches : 1);
  Arguments args = {};
  args.work = work;
  args.channels = Divider(work.channels / kernel.width);
  args.columns = Divider(width);
  args.bands = Divider(bands);
  args.band = static_cast<int>(CeilDiv(height, bands));
  return LaunchPlanes(launcher, kernel, args, row_threads * bands,
                      SizeOf(work.dtype));
}

// The threads that lie side by side across channels, if windows are shared.
int64_t AcrossFor(const Work& work) {
  return std::min<int64_t>(std::bit_ceil<uint32_t>(work.channels), cuda::kWarp);
}

// The threads that should share each window of an average: a power of two, or 1
// if they are better off with a window each.
int64_t SharesFor(const Launcher& launcher, const Work& work) {
  // With this many taps, finding a window is a small part of a thread's time.
  constexpr int64_t kManyTaps = 32;
  constexpr int64_t kLeastShares = 4;
  if (!work.averages() || work.is_backward) return 1;
  const auto taps_of = [&](const Axis& axis) -> int64_t {
    return work.method == Method::kAverage ? std::min(axis.kernel, axis.input)
                                           : CeilDiv(axis.input, axis.output);
  };
  const int64_t taps = taps_of(work.rows) * taps_of(work.columns);
  const int64_t across = AcrossFor(work);
  const int64_t results = work.planes * work.rows.output * work.columns.output *
                          CeilDiv(work.channels, across) * across;
  const int64_t idle = int64_t{2048} * launcher.multiprocessors() / results;
  // Vectors of channels already read whole sectors, given enough of them.
  if (work.channels > 1 && idle == 0) return 1;
  const auto shares = static_cast<int64_t>(std::bit_floor<uint64_t>(
      std::min(std::max(taps / kManyTaps, std::min(taps / 4, idle)),
               kMostSharingThreads / across)));
  const bool fits = results <= (cuda::kMaxCount - kMostSharingThreads) /
                                   std::max<int64_t>(shares, 1);
  return shares >= kLeastShares && fits ? shares : 1;
}

absl::Status LaunchShared(Launcher& launcher, const Work& work,
                          int64_t shares) {
  const int64_t across = AcrossFor(work);
  const SharingArguments args = {work,
                                 std::countr_zero<uint64_t>(across),
                                 std::countr_zero<uint64_t>(shares),
                                 Divider(CeilDiv(work.channels, across)),
                                 Divider(work.columns.output),
                                 Divider(work.rows.output)};
  const int64_t groups = work.planes * work.rows.output * work.columns.output *
                         args.channel_groups.divisor;
  const int threads =
      std::max(static_cast<int>(across * shares), cuda::kThreads);
  return launcher.LaunchKernel(
      LargeWindowKernel(work.dtype),
      cuda::Grid{CeilDiv(groups * across * shares, threads), threads}, &args);
}

}  // namespace

absl::Status RunOnAccelerator(const Stream& stream, const Work& work) {
  Launcher& launcher = Launcher::Of(stream);
  if (const int64_t shares = SharesFor(launcher, work); shares > 1) {
    return LaunchShared(launcher, work, shares);
  }
  return work.combination() == Combination::kCopy
             ? LaunchCopy(launcher, work)
             : LaunchCombine(launcher, work);
}

}  // namespace gemops::window
