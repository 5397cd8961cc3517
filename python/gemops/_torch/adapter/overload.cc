#include "overload.h"

#include <ATen/Context.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/core/jit_type.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/GradMode.h>

#include <algorithm>
#include <mutex>
#include <string_view>

#include "tensors.h"

namespace gemops::adapter {
namespace {

c10::TypeKind KindOf(const c10::TypePtr& type) {
  const auto* optional = type->castRaw<c10::OptionalType>();
  return (optional != nullptr ? optional->getElementType() : type)->kind();
}

bool IsAheadOfAutograd(c10::DispatchKeySet keys) {
  return keys.has(c10::DispatchKey::AutogradFunctionality);
}

}  // namespace

Overload::Overload(const char* op, size_t row, Reach reach,
                   std::initializer_list<Role> roles, const char* name,
                   const char* overload_name,
                   Registration::MakeKernel make_kernel)
    : op_name_(op),
      op_(LoadOp(row)),
      reach_(reach),
      copies_(op_name_ == "copy_"),
      spares_cuda_versions_(op_name_ == "_foreach_lerp" ||
                            op_name_ == "_foreach_zero_"),
      name_(name, overload_name),
      full_name_(c10::toString(name_)),
      profiler_name_(c10::str("gemops::", op)),
      on_cpu_(c10::DispatchKey::CPU, make_kernel),
      on_cuda_(c10::DispatchKey::CUDA, make_kernel),
      on_autograd_cpu_(c10::DispatchKey::AutogradCPU, make_kernel),
      on_autograd_cuda_(c10::DispatchKey::AutogradCUDA, make_kernel),
      on_backend_select_(c10::DispatchKey::BackendSelect, make_kernel) {
  std::ranges::copy(roles, roles_.begin());
}

c10::OperatorHandle Overload::Handle() const {
  return c10::Dispatcher::singleton().findSchemaOrThrow(
      name_.name.c_str(), name_.overload_name.c_str());
}

void Overload::SetTakenOver(bool taken_over) {
  if (taken_over_.exchange(taken_over) && taken_over) return;
  if (!taken_over) {
    for (Registration* each : {&on_cuda_, &on_cpu_, &on_autograd_cuda_,
                               &on_autograd_cpu_, &on_backend_select_}) {
      each->RemoveUnlessSaved();
    }
    return;
  }
  const c10::OperatorHandle op = Handle();
  const bool has_cuda = at::detail::getCUDAHooks().isBuilt();
  if (reach_ == Reach::kAboveBackEnds) {
    on_backend_select_.Register(op);
    on_autograd_cpu_.Register(op);
    if (has_cuda && !op.hasKernelForDispatchKey(c10::DispatchKey::CUDA)) {
      on_autograd_cuda_.Register(op);
    }
    return;
  }
  if (reach_ != Reach::kCudaOnly) on_cpu_.Register(op);
  if (has_cuda) on_cuda_.Register(op);
}

Registration& Overload::RegistrationFor(c10::DispatchKeySet keys) {
  const bool is_cuda = keys.has_backend(c10::BackendComponent::CUDABit);
  if (reach_ != Reach::kAboveBackEnds) return is_cuda ? on_cuda_ : on_cpu_;
  Registration& above = is_cuda ? on_autograd_cuda_ : on_autograd_cpu_;
  return IsAheadOfAutograd(keys) && above.was_ever_registered()
             ? above
             : on_backend_select_;
}

bool Overload::NeedsOnlyValues(c10::DispatchKeySet keys, bool needs_gradient) {
  return IsPlain(keys.remove(c10::DispatchKey::BackendSelect)) &&
         !(needs_gradient && IsAheadOfAutograd(keys));
}

bool NeedsGradient(const at::Tensor& tensor) {
  return (tensor.requires_grad() && c10::GradMode::is_enabled()) ||
         tensor._fw_grad(/*level=*/0).defined();
}

template <class Carrier>
bool Overload::Run(Carrier& call, bool counts) {
  if constexpr (std::is_same_v<Carrier, Call>) {
    if (copies_ && call.spans_devices()) return false;
    if (op_.any_order >= 0) {
      call.Add({op_.any_order, -1},
               !at::globalContext().deterministicAlgorithms());
    }
  } else if (spares_cuda_versions_) {
    call.SpareCudaVersions();
  }
  if (!counts) return call.Run(op_);
  const ProfilerRange range(profiler_name_);
  // Each call changes one counter once, so a reset cannot split it.
  try {
    if (call.Run(op_)) {
      ++handled_;
      return true;
    }
  } catch (...) {
    ++handled_;
    throw;
  }
  if constexpr (std::is_same_v<Carrier, Call>) {
    if (call.passes_on()) return false;
  }
  const std::lock_guard lock(StateMutex());
  ++fallbacks_;
  latest_fallback_reason_ = call.decline_reason();
  return false;
}

template bool Overload::Run(Call&, bool);
template bool Overload::Run(ListCall&, bool);

bool Overload::ServeBoxed(const c10::FunctionSchema& schema, c10::Stack& stack,
                          bool is_inner) {
  if (op_.family == Family::kProduct && !TakesBoxedProduct(stack)) return false;
  if (watch.load(std::memory_order_relaxed) == Watch::kOff) {
    return RunBoxed(schema, stack, /*counts=*/true, is_inner);
  }
  const auto box = [&] { return stack; };
  const auto call = [&](c10::Stack& arguments) {
    if (trial == Trial::kOurs && RunBoxed(schema, arguments, false)) return;
    trial = Trial::kTheirs;
    Handle().callBoxed(arguments);
  };
  // A call that is declined goes on to the dispatcher, with `stack` as it was.
  return trial == Trial::kNone && RunWatched(box, call, [&](bool counts) {
           return RunBoxed(schema, stack, counts);
         });
}

bool Overload::RunBoxed(const c10::FunctionSchema& schema, c10::Stack& stack,
                        bool counts, bool is_inner) {
  Call call;
  if (is_inner) call.MakeInnerTensors();
  std::array<at::DimVector, kMaxRoles> dims;
  std::vector<at::Tensor> tensors;
  for (size_t i = 0; i < stack.size(); ++i) {
    const c10::IValue& value = stack[i];
    const Role role = roles_[i];
    const c10::TypeKind kind = KindOf(schema.arguments()[i].real_type());
    if (value.isNone()) continue;
    if (value.isTensor()) {
      if (value.toTensor().defined()) call.Add(role, value.toTensor());
    } else if (kind == c10::NumberType::Kind || kind == c10::FloatType::Kind) {
      call.Add(role, value.toScalar());
    } else if (kind == c10::ScalarTypeType::Kind) {
      call.Add(role, value.toScalarType());
    } else if (value.isBool()) {
      call.Add(role, value.toBool());
    } else if (value.isString()) {
      call.Add(role, value.toStringView());
    } else if (value.isTensorList()) {
      call.Add(role, at::TensorList(tensors = value.toTensorVector()));
    } else if (value.isOptionalTensorList()) {
      call.Add(role, value.toOptionalTensorList());
    } else if (!value.isList()) {
      call.Add(role, value.toScalar().toLong());
    } else {
      for (const c10::IValue& each : value.toListRef()) {
        dims[i].push_back(each.toScalar().toLong());
      }
      call.Add(role, at::IntArrayRef(dims[i]));
    }
  }
  if (!Run(call, counts)) return false;
  if (roles_[0].output >= 0) {
    stack.resize(1);
    return true;
  }
  stack.clear();
  for (size_t i = 0; i < schema.returns().size(); ++i) {
    stack.emplace_back(call.TakeResult(i));
  }
  return true;
}

Overload::Stats Overload::stats() const {
  const std::lock_guard lock(StateMutex());
  SettleTimes();
  return {handled_, fallbacks_, latest_fallback_reason_, findings_};
}

void Overload::ResetStats() {
  const std::lock_guard lock(StateMutex());
  handled_ = 0;
  fallbacks_ = 0;
  SettleTimes();
  findings_ = {};
}

}  // namespace gemops::adapter
