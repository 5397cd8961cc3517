#ifndef GEMOPS_OPS_LAUNCH_H_
#define GEMOPS_OPS_LAUNCH_H_

#include <cstddef>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "gemops/device/stream.h"
#include "gemops/ops/iteration.h"
#include "gemops/ops/kernel.h"

namespace gemops {

// A family's code for one back end: it runs any work with a kernel's loops.
template <class Work>
struct EngineOf {
  absl::Status (*run)(const CompiledOf<Work>& loops, const Stream& stream,
                      const Work& work);
  // Runs many iterations, given as strips and the first of them, in few
  // launches. Null if it cannot.
  absl::Status (*run_strips)(const CompiledOf<Work>& loops,
                             const Stream& stream, const Work& first,
                             absl::Span<const Strip> strips) = nullptr;
};

// On an accelerator for which we have no code: with the vendor's, else, if the
// stream allows it, on the host. Each kind of work has such a function.
absl::Status LaunchOnVendor(const Kernel& kernel, const Stream& stream,
                            const Iteration& iteration);

// The error where that finds neither.
absl::Status NoKernelError(std::string_view kernel,
                           std::string_view dtype = "float");

// Runs `work` on the stream's device.
template <class Work>
absl::Status Launch(const KernelOf<Work>& kernel, const Stream& stream,
                    const Work& work) {
  const CompiledOf<Work>* loops =
      (stream.device().is_cpu() ? kernel.cpu
                                : kernel.accelerator)(kernel.index);
  if (loops == nullptr) return LaunchOnVendor(kernel, stream, work);
  return loops->engine->run(*loops, stream, work);
}

// Working memory from a stream's allocator, returned in stream order.
class Scratch {
 public:
  explicit Scratch(const Stream& stream) : stream_(stream) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  // Call at most once.
  absl::Status Allocate(size_t bytes);

  std::byte* data() const { return static_cast<std::byte*>(data_); }

 private:
  const Stream& stream_;
  void* data_ = nullptr;
  size_t bytes_ = 0;
};

}  // namespace gemops

#endif  // GEMOPS_OPS_LAUNCH_H_
