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
  int64_t each = is_aligned ? width : kSpreadColumns;
  Columns columns = is_aligned ? Columns::kVector : Columns::kSpread;
  // With few bags, single columns keep more of the GPU at work.
  if (work.bags * work.width / each <
      int64_t{launcher.multiprocessors()} * cuda::kThreads) {
    each = 1;
    columns = Columns::kSingle;
  }
  const bool is_max = work.pooling == Pooling::kMax;
  Arguments args = {work,
                    std::max<int64_t>(cuda::CeilDiv(work.width, each), 1),
                    nullptr,
                    nullptr,
                    /*sums_pieces=*/false,
                    launcher.bad_index()};
  const auto launch = [&](int64_t count) {
    return launcher.LaunchKernel(
        BagKernel(work.dtype, columns, is_max),
        cuda::CeilDiv(count * args.threads, cuda::kThreads), &args);
  };

  Scratch scratch(stream);
  const int64_t pieces = work.entries / kPiece;
  // A few rows of a table are often far more common than the rest.
  const bool may_be_long = work.order != nullptr || pieces >= work.bags;
  if (!is_max && may_be_long && pieces >= 4 && work.width > 0) {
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
