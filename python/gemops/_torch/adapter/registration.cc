#include "registration.h"

#include <c10/util/Exception.h>
#include <pthread.h>

#include <utility>

namespace gemops::adapter {
namespace {

std::mutex state_mutex;
void LockState() { state_mutex.lock(); }
void UnlockState() { state_mutex.unlock(); }
[[maybe_unused]] const int fork_handlers =
    pthread_atfork(LockState, UnlockState, UnlockState);

// PyTorch warns when a kernel is overridden, which here is the point.
class NoWarnings final : public c10::WarningHandler {
  void process(const c10::Warning&) override {}
};

// Only the error's message tells that a saved kernel has been removed.
bool SaysKernelWasRemoved(const c10::Error& error) {
  return error.msg().starts_with("SafeKernelFunction has been invalidated");
}

}  // namespace

std::mutex& StateMutex() { return state_mutex; }

void Registration::FindHidden(const c10::OperatorHandle& op) {
  hidden_ = new Hidden{op.getComputedKernelForDispatchKey(key_),
                       !op.hasKernelForDispatchKey(key_), op.dumpState()};
}

void Registration::Register(const c10::OperatorHandle& op) {
  if (handle_.has_value()) return;
  // PyTorch never frees its record of a look-up, so look up the kernel only
  // when one has been added or removed.
  const Hidden* hidden = hidden_;
  if (hidden == nullptr || hidden->state != op.dumpState()) FindHidden(op);
  NoWarnings no_warnings;
  const c10::WarningUtils::WarningHandlerGuard guard(&no_warnings);
  Kernel kernel = make_kernel_();
  functor_ = kernel.functor;
  handle_.emplace(c10::Dispatcher::singleton().registerImpl(
      op.operator_name(), key_, std::move(kernel.function), kernel.signature,
      /*inferred_function_schema=*/nullptr, "registered at gemops"));
}

void Registration::RemoveUnlessSaved() {
  if (handle_.has_value() && !IsSaved()) handle_.reset();
}

// The dispatcher holds one reference in its list of the op's kernels, and one
// in its table unless a later kernel hides ours. Any other is a saved copy.
bool Registration::IsSaved() const {
  const auto references = [&] {
    return c10::raw::intrusive_ptr::use_count(functor_);
  };
  const auto held = references();
  if (held != 2) return held > 2;
  const c10::SafeKernelFunction in_table =
      hidden_.load()->kernel.opHandle().getComputedKernelForDispatchKey(key_);
  const bool is_hidden = references() == held;
  return is_hidden;
}

c10::Stack Registration::CallHidden(c10::DispatchKeySet keys,
                                    c10::function_ref<c10::Stack()> box) {
  const auto call = [&](const Hidden* hidden) {
    c10::Stack stack = box();
    const c10::OperatorHandle& op = hidden->kernel.opHandle();
    if (hidden->is_composite && key_ == c10::DispatchKey::BackendSelect) {
      const c10::DispatchKeySet later(c10::DispatchKeySet::FULL_AFTER, key_);
      op.redispatchBoxed(keys & later, &stack);
    } else if (hidden->is_composite) {
      // Without a key, the dispatcher picks whichever composite is now the
      // last.
      op.redispatchBoxed(c10::DispatchKeySet(), &stack);
    } else {
      hidden->kernel.callBoxed(op, keys, &stack);
    }
    return stack;
  };
  const Hidden* hidden = hidden_;
  try {
    return call(hidden);
  } catch (const c10::Error& error) {
    if (!SaysKernelWasRemoved(error)) throw;
  }
  return call(Replace(hidden));
}

// Finds the kernel that was under a removed one. The dispatcher gives it only
// while ours is unregistered.
const Registration::Hidden* Registration::Replace(const Hidden* removed) {
  const std::lock_guard lock(state_mutex);
  if (hidden_ != removed) return hidden_;
  const c10::OperatorHandle& op = removed->kernel.opHandle();
  const bool registered = handle_.has_value();
  TORCH_CHECK(!registered || !IsSaved(), "gemops cannot pass on a call of ",
              op.operator_name(),
              ": the kernel under its own was removed, and PyTorch shows no "
              "earlier one while another library has saved gemops's. Remove or "
              "add that library's kernel while gemops is off.");
  handle_.reset();
  FindHidden(op);
  if (registered) Register(op);
  return hidden_;
}

}  // namespace gemops::adapter
