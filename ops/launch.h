#ifndef GEMOPS_OPS_LAUNCH_H_
#define GEMOPS_OPS_LAUNCH_H_

#include <cstddef>

#include "absl/status/status.h"
#include "gemops/device/plan.h"
#include "gemops/device/stream.h"
#include "gemops/ops/kernel.h"

namespace gemops {

// A family's code for one back end: it runs any plan with a kernel's loops.
struct Engine {
  absl::Status (*run)(const Compiled& loops, const Stream& stream,
                      const Plan& plan);
};

// Runs `plan` on the stream's device: with our code, else with the vendor's,
// else, if the stream allows it, on the host.
absl::Status Launch(const Kernel& kernel, const Stream& stream,
                    const Plan& plan);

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
