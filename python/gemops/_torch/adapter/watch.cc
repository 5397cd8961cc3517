#include "watch.h"

#include <ATen/Parallel.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <c10/core/Event.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <mutex>
#include <utility>

#include "registration.h"
#include "streams.h"
#include "tensors.h"

namespace gemops::adapter {
namespace {

// This is more launches than a GPU can queue, so the oldest has always ended.
constexpr size_t kMostPending = 4096;

struct Interval {
  Findings* findings;
  Findings* enclosing;
  c10::Event start;
  c10::Event end{c10::kCUDA, c10::EventFlag::BACKEND_DEFAULT};
};

// Guarded by StateMutex().
std::deque<Interval>& pending = *new std::deque<Interval>;

void AddTime(double seconds, Findings& findings, Findings* enclosing) {
  findings.seconds += seconds;
  if (enclosing != nullptr) enclosing->seconds -= seconds;
}

void SettleOldest() {
  const Interval oldest = std::move(pending.front());
  pending.pop_front();
  oldest.end.synchronize();
  AddTime(oldest.start.elapsedTime(oldest.end) / 1000, *oldest.findings,
          oldest.enclosing);
}

}  // namespace

void AppendTensors(const c10::IValue& value, Results& tensors) {
  if (value.isTensor()) tensors.push_back(value.toTensor());
  if (!value.isList()) return;
  for (const c10::IValue& each : value.toListRef()) {
    AppendTensors(each, tensors);
  }
}

c10::Device DeviceOf(const Results& tensors) {
  for (const at::Tensor& each : tensors) {
    if (each.defined() && each.is_cuda()) return each.device();
  }
  return c10::kCPU;
}

int64_t DistinctBytes(const c10::IValue& value) {
  Results tensors;
  AppendTensors(value, tensors);
  size_t bytes = 0;
  for (const at::Tensor& each : tensors) {
    if (!each.defined() || !IsPlain(each.key_set())) continue;
    bytes += std::min(each.nbytes(), SpanOf(each));
  }
  return static_cast<int64_t>(bytes);
}

Timer::Timer(c10::Device device) {
  if (device.is_cpu()) {
    cpu_start_ = std::chrono::steady_clock::now();
    return;
  }
  gpu_stream_ = c10::impl::getDeviceGuardImpl(device.type())->getStream(device);
  gpu_start_.emplace(c10::kCUDA, c10::EventFlag::BACKEND_DEFAULT)
      .record(*gpu_stream_);
}

void Timer::Stop(Findings& findings, Findings* enclosing) {
  if (!gpu_stream_ || !gpu_start_) {
    const std::chrono::duration<double> taken =
        std::chrono::steady_clock::now() - cpu_start_;
    const std::lock_guard lock(StateMutex());
    AddTime(taken.count(), findings, enclosing);
    return;
  }
  Interval interval = {&findings, enclosing, std::move(*gpu_start_)};
  interval.end.record(*gpu_stream_);
  const std::lock_guard lock(StateMutex());
  pending.push_back(std::move(interval));
  if (pending.size() > kMostPending) SettleOldest();
}

bool CanWatch(c10::Device device) {
  if (at::in_parallel_region()) return false;
  const gemops_stream* stream = CurrentStream(device);
  return stream != nullptr && !gemops_stream_is_capturing(stream);
}

void Verify(std::string_view op, c10::function_ref<Results(Trial)> attempt,
            const at::Tensor& terms, Findings& findings) {
  const auto restore = c10::make_scope_exit([] { trial = Trial::kNone; });
  const at::AutoDispatchBelowADInplaceOrView no_autograd;
  Results ours;
  try {
    ours = attempt(Trial::kOurs);
  } catch (const c10::Error&) {
    return;  // The call itself raises it again.
  }
  if (trial != Trial::kOurs) return;  // It falls back.
  std::string difference;
  try {
    difference = DifferenceOf(op, ours, attempt(Trial::kTheirs), terms);
  } catch (const c10::OutOfMemoryError&) {
    return;
  } catch (const c10::Error& error) {
    difference = c10::str("only PyTorch raises: ", error.msg());
  }
  const std::lock_guard lock(StateMutex());
  ++findings.verified;
  if (!difference.empty() && findings.differing++ == 0) {
    findings.first_difference = std::move(difference);
  }
}

bool RunTimed(c10::Device device, int64_t bytes, Findings& findings,
              c10::function_ref<bool()> run) {
  // The time and bytes of a call inside another belong to the outer one.
  if (std::exchange(is_in_gemops, true)) return run();
  const auto restore = c10::make_scope_exit([] { is_in_gemops = false; });
  const int64_t made_before = result_bytes;
  Timer timer(device);
  if (!run()) return false;
  Findings* enclosing = nullptr;
  if (pytorch_call != nullptr && pytorch_call->depth == 0) {
    pytorch_call->is_served = true;
  } else if (pytorch_call != nullptr && pytorch_call->device == device) {
    enclosing = &pytorch_call->tally->findings;
  }
  timer.Stop(findings, enclosing);
  const std::lock_guard lock(StateMutex());
  (device.is_cpu() ? findings.cpu_bytes : findings.gpu_bytes) +=
      bytes + result_bytes - made_before;
  return true;
}

void SettleTimes() try {
  while (!pending.empty()) SettleOldest();
} catch (const c10::Error&) {
  pending.clear();  // The GPU has failed, and the program hears of that itself.
}

}  // namespace gemops::adapter
