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

// What a launch gives on an external vendor's device, for which the build has
// no kernels. While a call is checked ahead of its offer (see offer.h), that is
// OK. At any other time it is an error, since the work would be lost.
[[gnu::cold]] absl::Status SkipLaunch(const Stream& stream);

// Runs `work` on the stream's device.
template <class Work>
absl::Status Launch(const OpKernelOf<Work>& kernel, const Stream& stream,
                    const Work& work) {
  const CompiledOf<Work>* loops =
      (stream.device().is_cpu() ? kernel.cpu
                                : kernel.accelerator)(kernel.index);
  if (loops == nullptr) return SkipLaunch(stream);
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
