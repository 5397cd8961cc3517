// An overload's kernel while `watch` is on. To verify a call, both kernels
// first run on copies of what it writes, so the call itself is never disturbed.

#include <ATen/Parallel.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <c10/util/ScopeExit.h>

#include <mutex>
#include <utility>

#include "compare.h"
#include "overload.h"
#include "streams.h"

namespace gemops::adapter {
namespace {

// Whose kernels this thread is trying. No trial is counted.
enum class Trial { kNone, kOurs, kTheirs };
thread_local Trial trial = Trial::kNone;

void AppendTensors(const c10::IValue& value, Results& tensors) {
  if (value.isTensor()) tensors.push_back(value.toTensor());
  if (!value.isList()) return;
  for (const c10::IValue& each : value.toListRef())
    AppendTensors(each, tensors);
}

c10::Device DeviceOf(const torch::jit::Stack& arguments) {
  Results tensors;
  for (const c10::IValue& each : arguments) AppendTensors(each, tensors);
  for (const at::Tensor& each : tensors) {
    if (each.defined() && each.is_cuda()) return each.device();
  }
  return c10::kCPU;
}

c10::IValue CopyOf(const c10::IValue& value) {
  if (value.isTensor() && value.toTensor().defined()) {
    return value.toTensor().clone();
  }
  if (!value.isTensorList()) return value;
  Results copies = value.toTensorVector();
  for (at::Tensor& each : copies) each = each.clone();
  return copies;
}

}  // namespace

bool Overload::RunWatched(c10::DispatchKeySet keys, Boxer box,
                          c10::function_ref<bool(bool counts)> run) {
  if (trial == Trial::kOurs && run(/*counts=*/false)) return true;
  if (trial != Trial::kNone) {
    trial = Trial::kTheirs;
    return false;
  }
  const auto counted = [&] { return run(/*counts=*/true); };
  const c10::Device device = DeviceOf(box());
  if (at::in_parallel_region() || !GemopsMayWait(CurrentStream(device))) {
    return counted();
  }
  if (watch == Watch::kVerify) Verify(keys, box);
  return RunTimed(device, findings_, counted);
}

void Overload::Verify(c10::DispatchKeySet keys, Boxer box) {
  const auto restore = c10::make_scope_exit([] { trial = Trial::kNone; });
  const at::AutoDispatchBelowADInplaceOrView no_autograd;
  const c10::OperatorHandle op = Handle();
  const auto attempt = [&](Trial whose) {
    trial = Trial::kTheirs;
    torch::jit::Stack stack = box();
    Results written;
    for (size_t i = 0; i < stack.size(); ++i) {
      if (roles_[i].output < 0 && !roles_[i].is_updated) continue;
      AppendTensors(stack[i] = CopyOf(stack[i]), written);
    }
    trial = whose;
    op.redispatchBoxed(keys, &stack);
    Results results;
    for (const c10::IValue& each : stack) AppendTensors(each, results);
    results.insert(results.end(), written.begin(), written.end());
    return results;
  };

  Results ours;
  try {
    ours = attempt(Trial::kOurs);
  } catch (const c10::OutOfMemoryError&) {
    return;
  } catch (const c10::Error&) {
    // Ours may be of an earlier call on a GPU, and is then told only once.
    if (trial == Trial::kOurs) throw;
    return;
  }
  if (trial != Trial::kOurs) return;  // It falls back.
  const c10::IValue first = box().front();
  const bool sums = GemopsFamilyOf(op_) == kGemopsReduce && first.isTensor();
  std::string difference;
  try {
    difference = DifferenceOf(op_name_, ours, attempt(Trial::kTheirs),
                              sums ? first.toTensor() : at::Tensor());
  } catch (const c10::OutOfMemoryError&) {
    return;
  } catch (const c10::Error& error) {
    difference = c10::str("only PyTorch raises: ", error.msg());
  }
  const std::lock_guard lock(StateMutex());
  ++findings_.verified;
  if (!difference.empty() && findings_.differing++ == 0) {
    findings_.first_difference = std::move(difference);
  }
}

}  // namespace gemops::adapter
