#ifndef GEMOPS_PYTHON_GEMOPS_ADAPTER_REGISTRATION_H_
#define GEMOPS_PYTHON_GEMOPS_ADAPTER_REGISTRATION_H_

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/core/stack.h>
#include <c10/util/FunctionRef.h>
#include <torch/library.h>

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
  using MakeKernel = torch::CppFunction (*)();

  Registration(const std::string& name, c10::DispatchKey key,
               MakeKernel make_kernel)
      : name_(name), key_(key), make_kernel_(make_kernel) {}

  // Call these with StateMutex() held.
  void Register(const c10::OperatorHandle& op);
  void Remove() { library_.reset(); }

  // Returns the results of the kernel that would run without gemops, given the
  // stack that `box` makes.
  torch::jit::Stack CallHidden(c10::DispatchKeySet keys,
                               c10::function_ref<torch::jit::Stack()> box);

 private:
  struct Hidden {
    c10::SafeKernelFunction kernel;
    // Whether it is registered for all back ends, and not for our key.
    bool is_composite;
    // All of the overload's kernels when this one was found, as text.
    std::string state;
  };

  void FindHidden(const c10::OperatorHandle& op);
  const Hidden* Replace(const Hidden* removed);

  const std::string& name_;
  const c10::DispatchKey key_;
  const MakeKernel make_kernel_;
  std::optional<torch::Library> library_;
  // Never freed, since another thread may be calling it.
  std::atomic<const Hidden*> hidden_ = nullptr;
};

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_ADAPTER_REGISTRATION_H_
