#include "watch.h"

#include <ATen/Parallel.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <c10/core/Event.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <c10/util/ScopeExit.h>

#include <chrono>
#include <deque>
#include <mutex>
#include <utility>

#include "registration.h"
#include "streams.h"

namespace gemops::adapter {
namespace {

// This is more launches than a GPU can queue, so the oldest has always ended.
constexpr size_t kMostPending = 4096;

struct Interval {
  Findings* findings;
  c10::Event start{c10::kCUDA, c10::EventFlag::BACKEND_DEFAULT};
  c10::Event end{c10::kCUDA, c10::EventFlag::BACKEND_DEFAULT};
};

// Guarded by StateMutex().
std::deque<Interval>& pending = *new std::deque<Interval>;

void SettleOldest() {
  const Interval oldest = std::move(pending.front());
  pending.pop_front();
  oldest.end.synchronize();
  oldest.findings->seconds += oldest.start.elapsedTime(oldest.end) / 1000;
}

}  // namespace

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

bool RunTimed(c10::Device device, Findings& findings,
              c10::function_ref<bool()> run) {
  if (device.is_cpu()) {
    const auto start = std::chrono::steady_clock::now();
    if (!run()) return false;
    const std::chrono::duration<double> taken =
        std::chrono::steady_clock::now() - start;
    const std::lock_guard lock(StateMutex());
    findings.seconds += taken.count();
    return true;
  }
  const c10::Stream stream =
      c10::impl::getDeviceGuardImpl(device.type())->getStream(device);
  Interval interval = {&findings};
  interval.start.record(stream);
  if (!run()) return false;
  interval.end.record(stream);
  const std::lock_guard lock(StateMutex());
  pending.push_back(std::move(interval));
  if (pending.size() > kMostPending) SettleOldest();
  return true;
}

void SettleTimes() try {
  while (!pending.empty()) SettleOldest();
} catch (const c10::Error&) {
  pending.clear();  // The GPU has failed, and the program hears of that itself.
}

}  // namespace gemops::adapter
