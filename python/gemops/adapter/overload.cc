#include "overload.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <pthread.h>

#include <mutex>

namespace gemops::adapter {
namespace {

// Held across fork(), so that a DataLoader worker never inherits it locked.
std::mutex reason_mutex;
void LockReasons() { reason_mutex.lock(); }
void UnlockReasons() { reason_mutex.unlock(); }
[[maybe_unused]] const int fork_handlers =
    pthread_atfork(LockReasons, UnlockReasons, UnlockReasons);

}  // namespace

Overload::Overload(const char* op, c10::OperatorName name,
                   MakeKernel make_kernel)
    : op_name_(op),
      op_(GemopsFindOp(op)),
      name_(std::move(name)),
      full_name_(c10::toString(name_)),
      make_kernel_(make_kernel) {}

void Overload::Register(torch::Library& library, c10::DispatchKey key) {
  TORCH_CHECK(op_ != nullptr, "libgemops.so has no op named ", op_name_);
  auto& pytorch = key == c10::DispatchKey::CPU ? pytorch_cpu_ : pytorch_cuda_;
  if (!pytorch.has_value()) {
    pytorch.emplace(
        c10::Dispatcher::singleton()
            .findSchemaOrThrow(name_.name.c_str(), name_.overload_name.c_str())
            .getComputedKernelForDispatchKey(key));
  }
  library.impl(full_name_.c_str(), torch::dispatch(key, make_kernel_()));
}

bool Overload::Run(Call& call) {
  // Counted first: afterwards, the atomic would wait for the kernel's stores.
  ++calls_;
  if (call.Run(op_)) return true;
  ++fallbacks_;
  const std::lock_guard lock(reason_mutex);
  latest_fallback_reason_ = call.decline_reason();
  return false;
}

void Overload::CallPyTorch(c10::DispatchKeySet keys,
                           torch::jit::Stack& stack) const {
  const c10::SafeKernelFunction& pytorch =
      keys.has_backend(c10::BackendComponent::CUDABit) ? pytorch_cuda_.value()
                                                       : pytorch_cpu_.value();
  pytorch.callBoxed(pytorch.opHandle(), keys, &stack);
}

std::string Overload::latest_fallback_reason() const {
  const std::lock_guard lock(reason_mutex);
  return latest_fallback_reason_;
}

void Overload::ResetStats() {
  calls_ = 0;
  fallbacks_ = 0;
}

}  // namespace gemops::adapter
