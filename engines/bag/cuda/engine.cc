#include "gemops/engines/bag/engine.h"

#include <algorithm>
#include <cstdint>

#include "gemops/device/cuda/launcher.h"
#include "gemops/device/status_macros.h"
#include "gemops/engines/bag/cuda/kernels.h"
#include "gemops/ops/cuda/walker.h"
#include "gemops/ops/launch.h"

namespace gemops::bag {

absl::Status RunOnAccelerator(const Stream& stream, const Work& work) {
  cuda::Launcher& launcher = cuda::Launcher::Of(stream);
  const int64_t element = SizeOf(work.dtype);
  const int64_t width = cuda::kVectorBytes / element;
  const bool is_aligned = (reinterpret_cast<uintptr_t>(work.table) |
                           reinterpret_cast<uintptr_t>(work.result) |
                           work.row_stride * element | work.width * element) %
                              cuda::kVectorBytes ==
                          0;
  // With few bags, narrower packs keep more of the GPU at work.
  const bool has_vectors =
      is_aligned && work.bags * work.width / width >=
                        int64_t{launcher.multiprocessors()} * cuda::kThreads;
  const bool is_max = work.pooling == Pooling::kMax;
  Arguments args = {
      work,
      std::max<int64_t>(has_vectors ? work.width / width : work.width, 1),
      nullptr,
      nullptr,
      /*sums_pieces=*/false,
      launcher.bad_index()};
  const auto launch = [&](int64_t count) {
    return launcher.LaunchKernel(
        BagKernel(work.dtype, has_vectors, is_max),
        cuda::CeilDiv(count * args.packs, cuda::kThreads), &args);
  };

  Scratch scratch(stream);
  const int64_t pieces = work.entries / kPiece;
  if (!is_max && pieces >= 4 && work.width > 0) {
    GEMOPS_RETURN_IF_ERROR(scratch.Allocate(
        pieces *
        (sizeof(int64_t) + work.width * std::max<int64_t>(element, 4))));
    args.piece_sizes = reinterpret_cast<int64_t*>(scratch.data());
    args.piece_sums = scratch.data() + pieces * sizeof(int64_t);
    args.sums_pieces = true;
    GEMOPS_RETURN_IF_ERROR(launch(pieces));
    args.sums_pieces = false;
  }
  return launch(work.bags);
}

}  // namespace gemops::bag
