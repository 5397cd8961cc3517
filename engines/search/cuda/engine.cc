#include "gemops/engines/search/engine.h"

#include "gemops/device/cuda/launcher.h"
#include "gemops/engines/search/cuda/kernels.h"
#include "gemops/ops/cuda/walker.h"

namespace gemops::search {

absl::Status RunOnAccelerator(const Stream& stream, const Work& work) {
  return cuda::Launcher::Of(stream).LaunchKernel(
      SearchKernel(work),
      cuda::CeilDiv(work.rows * work.count,
                    int64_t{kPerThread} * cuda::kThreads),
      &work);
}

}  // namespace gemops::search
