// What `python -m gemops` learns of a program's calls beyond their number:
// their time, and whether PyTorch's kernels agree.

#ifndef GEMOPS_PYTHON_GEMOPS_ADAPTER_WATCH_H_
#define GEMOPS_PYTHON_GEMOPS_ADAPTER_WATCH_H_

#include <ATen/core/stack.h>
#include <ATen/record_function.h>
#include <c10/util/FunctionRef.h>

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>

namespace gemops::adapter {

enum class Watch { kOff, kTime, kVerify };

inline std::atomic<Watch> watch = Watch::kOff;

// Of one overload. Guarded by StateMutex().
struct Findings {
  double seconds = 0;
  int64_t verified = 0;
  int64_t differing = 0;
  std::string first_difference;
};

// Calls `run`, and if that returns true, adds its time on `device`'s current
// stream to `findings`. A GPU's is added later.
bool RunTimed(c10::Device device, Findings& findings,
              c10::function_ref<bool()> run);

// Waits for those. Call it with StateMutex() held.
void SettleTimes();

// Shows in torch.profiler while it lives.
class ProfilerRange {
 public:
  explicit ProfilerRange(const std::string& name) {
    auto callbacks = at::getStepCallbacksUnlessEmpty(at::RecordScope::FUNCTION);
    if (!callbacks) [[likely]] {
      return;
    }
    range_.emplace(*std::move(callbacks));
    range_->before(name);
  }

 private:
  std::optional<at::RecordFunction> range_;
};

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_ADAPTER_WATCH_H_
