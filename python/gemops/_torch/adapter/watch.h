// What `python -m gemops` learns of a program's calls beyond their number:
// their time, and whether PyTorch's kernels agree.

#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_WATCH_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_WATCH_H_

#include <ATen/core/stack.h>
#include <ATen/record_function.h>
#include <c10/util/FunctionRef.h>

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "compare.h"

namespace gemops::adapter {

enum class Watch { kOff, kTime, kVerify };

inline std::atomic<Watch> watch = Watch::kOff;

// Whose kernels this thread is trying, to verify a call. No trial is counted.
enum class Trial { kNone, kOurs, kTheirs };
inline thread_local Trial trial = Trial::kNone;

// The times and differences of one overload, or of all fused groups. Guarded by
// StateMutex().
struct Findings {
  double seconds = 0;
  int64_t verified = 0;
  int64_t differing = 0;
  std::string first_difference;
};

// The calls of fused groups, which are counted only while `watch` is on.
// Guarded by StateMutex().
struct FusedGroups {
  int64_t calls = 0;
  Findings findings;
};
inline FusedGroups& fused_groups = *new FusedGroups;

// Whether a call on `device` can be timed and verified now.
bool CanWatch(c10::Device device);

// Runs a call on both sides' kernels, and adds the outcome to `findings`.
// `attempt` runs it on copies of what it writes, with the kernels that it sets
// `trial` to; if gemops declines, it leaves `trial` at kTheirs.
void Verify(std::string_view op, c10::function_ref<Results(Trial)> attempt,
            const at::Tensor& terms, Findings& findings);

// Calls `run`, and if that returns true, adds its time on `device`'s current
// stream to `findings`. A GPU's is added later.
bool RunTimed(c10::Device device, Findings& findings,
              c10::function_ref<bool()> run);

// Waits for the GPU's pending times, and adds them. Call it with StateMutex()
// held.
void SettleTimes();

// A range in torch.profiler, which lasts as long as this object.
class ProfilerRange {
 public:
  [[gnu::always_inline]] explicit ProfilerRange(const std::string& name) {
    auto callbacks = at::getStepCallbacksUnlessEmpty(at::RecordScope::FUNCTION);
    if (callbacks) [[unlikely]] {
      Begin(*std::move(callbacks), name);
    }
  }

 private:
  [[gnu::noinline]] void Begin(at::StepCallbacks&& callbacks,
                               const std::string& name) {
    range_.emplace(std::move(callbacks));
    range_->before(name);
  }

  std::optional<at::RecordFunction> range_;
};

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_WATCH_H_
