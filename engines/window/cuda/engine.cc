#include "gemops/engines/window/engine.h"

#include <algorithm>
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

// About how many threads the GPU runs at once.
int64_t ResidentThreads(const Launcher& launcher) {
  return int64_t{launcher.multiprocessors()} * 2048;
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
  WindowKernel kernel =
      CopyKernel(element_bytes,
                 AlignmentOf(work.result, work.result_plane() * element_bytes));
  const int64_t packs = work.result_plane() / kernel.width;
  // Finding a wide pack's sources takes longer than copying it in a few planes.
  // So a thread then has more planes, if there is work to spare.
  kernel.planes *= static_cast<int>(std::clamp<int64_t>(
      packs * work.planes / kernel.planes / (2 * ResidentThreads(launcher)), 1,
      kernel.width >= 8 ? 4 : 1));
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
  const int64_t resident_threads = ResidentThreads(launcher);
  const WindowKernel kernel = ChooseKernel(work, resident_threads);
  const int height = work.ResultSize(work.rows);
  const int width = work.ResultSize(work.columns);
  const int64_t row_threads = int64_t{work.channels} / kernel.width * width;
  const int64_t all_threads =
      row_threads * height * CeilDiv(work.planes, kernel.planes);
  // A thread that walks down several rows finds its columns only once. That
  // needs rows that keep a warp adjacent in memory, and work to spare.
  const bool are_rows_long = row_threads >= cuda::kWarp;
  const int64_t most_rows = work.result_plane() > work.source_plane() ? 8 : 2;
  const int64_t bands =
      CeilDiv(height, std::clamp<int64_t>(all_threads / (4 * resident_threads),
                                          1, are_rows_long ? most_rows : 1));
  Arguments args = {};
  args.work = work;
  args.channels = Divider(work.channels / kernel.width);
  args.columns = Divider(width);
  args.bands = Divider(bands);
  args.band = static_cast<int>(CeilDiv(height, bands));
  return LaunchPlanes(launcher, kernel, args, row_threads * bands,
                      SizeOf(work.dtype));
}

}  // namespace

absl::Status RunOnAccelerator(const Stream& stream, const Work& work) {
  Launcher& launcher = Launcher::Of(stream);
  return work.combination() == Combination::kCopy
             ? LaunchCopy(launcher, work)
             : LaunchCombine(launcher, work);
}

}  // namespace gemops::window
