#include "pytorch_times.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/record_function.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "registration.h"
#include "runner.h"
#include "tensors.h"
#include "watch.h"

namespace gemops::adapter {
namespace {

// Whether the op only makes a view, allocates, or calls other ops.
bool HasNoKernelToTime(const c10::OperatorName& name) {
  const std::string& op = name.name;
  if (op.starts_with("gemops::") || op.starts_with("aten::new_") ||
      (op.starts_with("aten::") && op.ends_with("_like")) ||
      op == "aten::clone" || op == "aten::_to_copy" ||
      op == "aten::_unsafe_view" || op == "aten::resize_") {
    return true;
  }
  const auto handle = c10::Dispatcher::singleton().findSchema(name);
  if (!handle) return true;
  const auto is_view = [](const c10::Argument& result) {
    return result.alias_info() != nullptr && !result.alias_info()->isWrite();
  };
  return std::ranges::any_of(handle->schema().returns(), is_view) ||
         (handle->hasKernelForDispatchKey(
              c10::DispatchKey::CompositeImplicitAutograd) &&
          !handle->hasKernelForDispatchKey(c10::DispatchKey::CPU));
}

// Nothing unless the call has tensors and all are real, which those of a trace
// are not. An op without tensors, such as randn, fills its result with another.
std::optional<c10::Device> RealDeviceOf(c10::ArrayRef<const c10::IValue> all) {
  Results tensors;
  for (const c10::IValue& each : all) AppendTensors(each, tensors);
  std::erase_if(tensors, [](const at::Tensor& t) { return !t.defined(); });
  const auto is_real = [](const at::Tensor& tensor) {
    return !tensor.key_set().has(c10::DispatchKey::Python) &&
           (tensor.is_cpu() || tensor.is_cuda());
  };
  if (tensors.empty() || !std::ranges::all_of(tensors, is_real)) return {};
  return DeviceOf(tensors);
}

// Lasts from the start of an op to its end.
struct Observed final : at::ObserverContext {
  // Empty for an op inside the one that is timed.
  std::optional<Timer> timer;
  PyTorchCall call;
};

std::unique_ptr<at::ObserverContext> Start(const at::RecordFunction& record) {
  if (is_in_gemops) return nullptr;
  if (pytorch_call != nullptr) {
    ++pytorch_call->depth;
    return std::make_unique<Observed>();
  }
  const std::optional<c10::OperatorName> name = record.operator_name();
  if (!name || HasNoKernelToTime(*name) || !DispatchesPlainly()) return nullptr;
  const std::optional<c10::Device> device = RealDeviceOf(record.inputs());
  if (!device || !CanWatch(*device)) return nullptr;
  auto observed = std::make_unique<Observed>();
  {
    const std::lock_guard lock(StateMutex());
    observed->call.tally = &pytorch_ops[name->name];
  }
  observed->call.device = *device;
  observed->timer.emplace(*device);
  pytorch_call = &observed->call;
  return observed;
}

void End(const at::RecordFunction&, at::ObserverContext* context) {
  auto* observed = static_cast<Observed*>(context);
  if (observed == nullptr || pytorch_call == nullptr) return;
  if (!observed->timer) {
    --pytorch_call->depth;
    return;
  }
  pytorch_call = nullptr;
  if (observed->call.is_served) return;
  observed->timer->Stop(observed->call.tally->findings);
  const std::lock_guard lock(StateMutex());
  ++observed->call.tally->calls;
}

}  // namespace

void TimePyTorchOps() {
  at::addGlobalCallback(at::RecordFunctionCallback(Start, End)
                            .needsInputs(true)
                            .scopes({at::RecordScope::FUNCTION}));
}

}  // namespace gemops::adapter
