#include "gemops/engines/matvec/engine.h"

#include "gemops/device/cuda/launcher.h"
#include "gemops/device/status_macros.h"
#include "gemops/engines/matvec/cuda/launch_config.h"

namespace gemops::matvec {

absl::Status Launch(const Work& work, bool has_settled_weights,
                    cuda::Launcher& launcher) {
  // Consecutive products of one layout share a launch.
  Work alike = work;
  for (int next = 0; next < work.count;) {
    const Layout layout = LayoutOf(work, work.products[next]);
    alike.count = 0;
    while (next < work.count && LayoutOf(work, work.products[next]) == layout) {
      alike.products[alike.count++] = work.products[next++];
    }
    const LaunchConfig config(alike, {has_settled_weights}, launcher);
    GEMOPS_RETURN_IF_ERROR(
        launcher.LaunchKernel(KernelFor(layout, work.dtype, work.rows),
                              config.grid, &config.arguments));
  }
  return absl::OkStatus();
}

absl::Status RunOnAccelerator(const Stream& stream, const Work& work) {
  return Launch(work, /*has_settled_weights=*/false,
                cuda::Launcher::Of(stream));
}

}  // namespace gemops::matvec
