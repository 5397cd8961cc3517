// An overload's kernel while `watch` is on. To verify a call, both kernels
// first run on copies of what it writes, so the call itself is never disturbed.

#include "compare.h"
#include "overload.h"

namespace gemops::adapter {
namespace {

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
  const auto call = [&](c10::Stack& stack) {
    Handle().redispatchBoxed(keys, &stack);
  };
  return RunWatched(box, call, run);
}

bool Overload::RunWatched(Boxer box, Caller call,
                          c10::function_ref<bool(bool counts)> run) {
  if (trial == Trial::kOurs && run(/*counts=*/false)) return true;
  if (trial != Trial::kNone) {
    trial = Trial::kTheirs;
    return false;
  }
  const auto counted = [&] { return run(/*counts=*/true); };
  c10::Device device = c10::kCPU;
  int64_t bytes = 0;
  {
    // The call itself must not see these extra references to its tensors.
    const c10::Stack arguments = box();
    Results tensors;
    for (size_t i = 0; i < arguments.size(); ++i) {
      AppendTensors(arguments[i], tensors);
      // An op that only copies or fills does not read its destination.
      const Role role = roles_[i];
      const bool is_updated = role.kind == Role::kUpdated ||
                              (role.parameter >= 0 && role.output >= 0 &&
                               op_.family != Family::kShape);
      bytes += DistinctBytes(arguments[i]) * (is_updated ? 2 : 1);
    }
    device = DeviceOf(tensors);
  }
  if (!CanWatch(device)) return counted();
  if (watch == Watch::kVerify) Verify(box, call);
  return RunTimed(device, bytes, findings_, counted);
}

void Overload::Verify(Boxer box, Caller call) {
  const auto attempt = [&](Trial whose) {
    trial = Trial::kTheirs;
    c10::Stack stack = box();
    Results written;
    for (size_t i = 0; i < stack.size(); ++i) {
      if (roles_[i].output < 0 && roles_[i].kind != Role::kUpdated) continue;
      AppendTensors(stack[i] = CopyOf(stack[i]), written);
    }
    trial = whose;
    call(stack);
    Results results;
    for (const c10::IValue& each : stack) AppendTensors(each, results);
    results.insert(results.end(), written.begin(), written.end());
    return results;
  };
  const c10::IValue first = box().front();
  const bool sums = op_.family == Family::kReduce && first.isTensor();
  adapter::Verify(op_name_, attempt, sums ? first.toTensor() : at::Tensor(),
                  findings_);
}

}  // namespace gemops::adapter
