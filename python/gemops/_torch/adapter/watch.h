// What `python -m gemops` learns of a program's calls beyond their number:
// their time, and whether PyTorch's kernels agree.

#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_WATCH_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_WATCH_H_

#include <ATen/core/stack.h>
#include <ATen/record_function.h>
#include <c10/core/Event.h>
#include <c10/core/Stream.h>
#include <c10/util/FunctionRef.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <map>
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

// What has been measured of some calls. Guarded by StateMutex().
struct Findings {
  double seconds = 0;
  // The bytes of the operands and results of gemops's calls.
  int64_t cpu_bytes = 0;
  int64_t gpu_bytes = 0;
  int64_t verified = 0;
  int64_t differing = 0;
  std::string first_difference;
};

// Calls that are counted only while `watch` is on. Guarded by StateMutex().
struct Tally {
  int64_t calls = 0;
  Findings findings;
};
using Tallies = std::map<std::string, Tally>;
// The calls and differences of all fused groups together.
inline Tally& fused_groups = *new Tally;
// The times of fused functions by their text, and of PyTorch's ops by name.
inline Tallies& fused_functions = *new Tallies;
inline Tallies& pytorch_ops = *new Tallies;

// A call of an op that is being timed as PyTorch's.
struct PyTorchCall {
  Tally* tally = nullptr;
  c10::Device device = c10::kCPU;
  // How many of the ops that it has called are still running.
  int depth = 0;
  // Whether the op's kernel has turned out to be ours.
  bool is_served = false;
};
inline thread_local PyTorchCall* pytorch_call = nullptr;
// Whether this thread is inside RunTimed().
inline thread_local bool is_in_gemops = false;
// The bytes of all the results that this thread has made while `watch` was on.
inline thread_local int64_t result_bytes = 0;

// Appends a tensor, or those of a list.
void AppendTensors(const c10::IValue& value, Results& tensors);

// The GPU of any of the tensors, or else the CPU.
c10::Device DeviceOf(const Results& tensors);

// The bytes of a tensor or a list of them. Broadcast elements count once.
int64_t DistinctBytes(const c10::IValue& value);

// Measures the time on a device's current stream, from its construction on.
class Timer {
 public:
  explicit Timer(c10::Device device);

  // Adds the time to `findings`, and takes it from `enclosing`. A GPU's is
  // added later. Call it at most once.
  void Stop(Findings& findings, Findings* enclosing = nullptr);

 private:
  std::optional<c10::Stream> gpu_stream_;
  std::optional<c10::Event> gpu_start_;
  std::chrono::steady_clock::time_point cpu_start_;
};

// Whether a call on `device` can be timed and verified now.
bool CanWatch(c10::Device device);

// Runs a call on both sides' kernels, and adds the outcome to `findings`.
// `attempt` runs it on copies of what it writes, with the kernels that it sets
// `trial` to; if gemops declines, it leaves `trial` at kTheirs.
void Verify(std::string_view op, c10::function_ref<Results(Trial)> attempt,
            const at::Tensor& terms, Findings& findings);

// Calls `run`, and if that returns true, adds its time and bytes to `findings`.
// `bytes` is what it reads and writes, apart from the results that it makes.
bool RunTimed(c10::Device device, int64_t bytes, Findings& findings,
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
