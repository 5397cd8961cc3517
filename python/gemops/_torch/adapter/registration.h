#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_REGISTRATION_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_REGISTRATION_H_

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/core/stack.h>
#include <c10/util/FunctionRef.h>

#include <atomic>
#include <mutex>
#include <optional>
#include <string>

namespace gemops::adapter {

// Guards the adapter's state. It is held across fork(), so that a child never
// inherits it locked.
std::mutex& StateMutex();

// Our kernel for one overload and dispatch key, and the kernel that it hides:
// PyTorch's, or that of another library, which may come and go.
class Registration {
 public:
  struct Kernel {
    c10::KernelFunction function;
    c10::impl::CppSignature signature;
    // The object inside it, which each copy of the kernel holds a reference to.
    c10::OperatorKernel* functor;
  };
  using MakeKernel = Kernel (*)();

  Registration(c10::DispatchKey key, MakeKernel make_kernel)
      : key_(key), make_kernel_(make_kernel) {}

  // Call these with StateMutex() held. Each does nothing if it was done before.
  void Register(const c10::OperatorHandle& op);
  // Leaves the kernel registered while another library has saved it, as with
  // torch.library.get_kernel: removing it would break that library's calls.
  void RemoveUnlessSaved();
  bool was_ever_registered() const { return hidden_ != nullptr; }

  // Returns the results of the kernel that would run without gemops, given the
  // stack that `box` makes.
  c10::Stack CallHidden(c10::DispatchKeySet keys,
                        c10::function_ref<c10::Stack()> box);

 private:
  struct Hidden {
    c10::SafeKernelFunction kernel;
    // Whether it is registered for all back ends, and not for our key.
    bool is_composite;
    // All of the overload's kernels when this one was found, as text.
    std::string state;
  };

  void FindHidden(const c10::OperatorHandle& op);
  bool IsSaved() const;
  const Hidden* Replace(const Hidden* removed);

  const c10::DispatchKey key_;
  const MakeKernel make_kernel_;
  std::optional<c10::RegistrationHandleRAII> handle_;
  c10::OperatorKernel* functor_ = nullptr;  // While there is a handle_.
  // Never freed, since another thread may be calling it.
  std::atomic<const Hidden*> hidden_ = nullptr;
};

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_REGISTRATION_H_
