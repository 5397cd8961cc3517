#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_OVERLOAD_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_OVERLOAD_H_

#include <ATen/core/boxing/KernelFunction.h>
#include <ATen/core/stack.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "call.h"
#include "gemops/c_api.h"
#include "list_call.h"
#include "products.h"
#include "registration.h"
#include "watch.h"

namespace gemops::adapter {

// Which of an overload's kernels gemops replaces.
enum class Reach : uint8_t {
  kBackEnds,  // Those of the CPU and of CUDA, under autograd.
  kCudaOnly,  // PyTorch has no CPU kernel.
  // PyTorch has a composite kernel that autograd sees through, on the CPU at
  // least. A kernel of ours for such a back end would change what autograd
  // saves and what torch.export decomposes. So gemops takes the calls that need
  // no gradient ahead of autograd, and those that are past it at BackendSelect.
  kAboveBackEnds,
};

// One ATen overload that gemops can take over, and its counters.
class Overload {
 public:
  // `row` is the op's number in the table, and `roles` say what each of the
  // overload's arguments is to it.
  [[gnu::noinline]] Overload(const char* op, size_t row, Reach reach,
                             std::initializer_list<Role> roles,
                             const char* name, const char* overload_name,
                             Registration::MakeKernel make_kernel);

  // gemops's name for the op, such as "div".
  const char* op() const { return op_name_.data(); }
  // PyTorch's name for the overload, such as "aten::div.Tensor".
  const std::string& name() const { return full_name_; }

  // Puts our kernels over PyTorch's, or takes them away. Call it with
  // StateMutex() held.
  void SetTakenOver(bool taken_over);
  bool is_taken_over() const { return taken_over_; }

  // The kernel. `Args` are exactly the overload's parameter types, so that all
  // overloads of one signature share it. `Carrier` is Call or ListCall.
  template <class Carrier, class Result, class... Args>
  [[gnu::noinline]] Result Serve(c10::DispatchKeySet keys, Args... args);

  // Serves a boxed call of an overload that has no destination but perhaps its
  // first argument, and leaves its results on the stack. Returns false, having
  // changed nothing, if PyTorch should take it. This needs no takeover.
  // `is_inner` is for its results, as in inner_heap.h.
  bool ServeBoxed(const c10::FunctionSchema& schema, c10::Stack& stack,
                  bool is_inner);

  struct Stats {
    int64_t handled;
    int64_t fallbacks;
    std::string latest_fallback_reason;
    Findings findings;
  };
  Stats stats() const;
  void ResetStats();

 private:
  static constexpr size_t kMaxRoles = kMaxArguments;

  // Gives a call's arguments.
  using Boxer = c10::function_ref<c10::Stack()>;
  // Calls the overload on a stack, with the kernel that `trial` names.
  using Caller = c10::function_ref<void(c10::Stack&)>;

  c10::OperatorHandle Handle() const;
  Registration& RegistrationFor(c10::DispatchKeySet keys);
  // Whether a call that has come as far as `keys` may skip all that lies below.
  static bool NeedsOnlyValues(c10::DispatchKeySet keys, bool needs_gradient);

  // Runs the call on gemops; false if it was declined.
  template <class Carrier>
  bool Run(Carrier& call, bool counts = true);
  bool RunBoxed(const c10::FunctionSchema& schema, c10::Stack& stack,
                bool counts, bool is_inner = false);
  // Times or verifies a call that `run` makes, while `watch` is on.
  bool RunWatched(Boxer box, Caller call,
                  c10::function_ref<bool(bool counts)> run);
  bool RunWatched(c10::DispatchKeySet keys, Boxer box,
                  c10::function_ref<bool(bool counts)> run);
  void Verify(Boxer box, Caller call);

  const std::string_view op_name_;
  const Op op_;
  const Reach reach_;
  // Whether it is copy_. A copy between devices goes to PyTorch, and is not
  // counted as a fallback.
  const bool copies_;
  // Whether PyTorch's CUDA kernel leaves version counters alone, which a
  // program may rely on.
  const bool spares_cuda_versions_;
  std::array<Role, kMaxRoles> roles_;
  const c10::OperatorName name_;
  const std::string full_name_;
  const std::string profiler_name_;
  // While this is false, only a library that has saved our kernel can call it.
  std::atomic<bool> taken_over_ = false;
  Registration on_cpu_;
  Registration on_cuda_;
  Registration on_autograd_cpu_;
  Registration on_autograd_cuda_;
  Registration on_backend_select_;
  std::atomic<int64_t> handled_ = 0;
  // Guarded by StateMutex().
  int64_t fallbacks_ = 0;
  std::string latest_fallback_reason_;
  Findings findings_;
};

// The parameters that an overload writes to, which are also what it returns.
inline std::tuple<at::Tensor&> Destination(at::Tensor& tensor) {
  return tensor;
}
inline std::tuple<> Destination(const auto&) { return {}; }

// Whether autograd follows an argument, backward or forward.
bool NeedsGradient(const at::Tensor& tensor);
inline bool NeedsGradient(const std::optional<at::Tensor>& tensor) {
  return tensor.has_value() && tensor->defined() && NeedsGradient(*tensor);
}
inline bool NeedsGradient(const auto&) { return false; }

template <class Result>
constexpr bool kIsNewTensors = false;
template <class... Others>
constexpr bool kIsNewTensors<std::tuple<at::Tensor, Others...>> = true;

template <class Carrier, class Result, class... Args>
Result Overload::Serve(c10::DispatchKeySet keys, Args... args) {
  Carrier call;
  static_assert(sizeof...(Args) <= kMaxRoles);
  bool is_on = taken_over_.load(std::memory_order_relaxed);
  if constexpr (requires { TakesProduct(args...); }) {
    if (op_.family == Family::kProduct && !TakesProduct(args...)) is_on = false;
  }
  if (reach_ == Reach::kAboveBackEnds &&
      !NeedsOnlyValues(keys, (NeedsGradient(args) || ...))) [[unlikely]] {
    is_on = false;
  }
  const Role* role = roles_.data();
  if (is_on) (call.Add(*role++, args), ...);
  const auto box = [&]() __attribute__((cold)) {
    c10::Stack arguments;
    (arguments.emplace_back(args), ...);
    return arguments;
  };
  const auto run = [&](bool counts) { return Run(call, counts); };
  const bool handled =
      is_on && (watch.load(std::memory_order_relaxed) == Watch::kOff
                    ? Run(call)
                    : RunWatched(keys, box, run));
  if constexpr (std::is_same_v<Result, at::Tensor>) {
    if (handled) [[likely]] {
      return call.TakeResult(0);
    }
  }
  c10::Stack stack;
  if (!handled) stack = RegistrationFor(keys).CallHidden(keys, box);

  const auto result = [&](auto& single, size_t index) {
    return handled ? single.TakeResult(index)
                   : std::move(stack[index]).toTensor();
  };
  if constexpr (std::is_same_v<Result, at::Tensor>) {
    return std::move(stack[0]).toTensor();
  } else if constexpr (kIsNewTensors<Result>) {
    return [&]<size_t... kEach>(std::index_sequence<kEach...>) {
      return Result(result(call, kEach)...);
    }(std::make_index_sequence<std::tuple_size_v<Result>>());
  } else if constexpr (std::is_same_v<Result, std::vector<at::Tensor>>) {
    return handled ? call.TakeResults() : stack[0].toTensorVector();
  } else if constexpr (std::is_reference_v<Result>) {
    return std::get<0>(std::tuple_cat(Destination(args)...));
  } else if constexpr (!std::is_void_v<Result>) {
    return std::tuple_cat(Destination(args)...);
  }
}

// The Overload of one of the structs in at::_ops.
template <class Aten, class Carrier, class Signature = typename Aten::schema>
class OverloadOf;

template <class Aten, class Carrier, class Result, class... Args>
class OverloadOf<Aten, Carrier, Result(Args...)> {
 public:
  // It is never destroyed: other threads may call it while the process exits.
  [[gnu::cold, gnu::noinline]] static Overload* Create(
      const char* op, size_t row, Reach reach,
      std::initializer_list<Role> roles) {
    return overload_ = new Overload(op, row, reach, roles, Aten::name,
                                    Aten::overload_name, Make);
  }

 private:
  // The dispatcher swaps kernels without a lock. As this one keeps no state
  // there, a call that races with the swap finds nothing freed.
  struct Functor final : c10::OperatorKernel {
    Result operator()(c10::DispatchKeySet keys, Args... args) {
      return overload_->Serve<Carrier, Result, Args...>(keys, args...);
    }
  };

  [[gnu::cold]] static Registration::Kernel Make() {
    auto functor = std::make_unique<Functor>();
    c10::OperatorKernel* const address = functor.get();
    return {c10::KernelFunction::makeFromUnboxedFunctor<false, Functor>(
                std::move(functor)),
            c10::impl::CppSignature::make<Result(Args...)>(), address};
  }

  static inline Overload* overload_;
};

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_OVERLOAD_H_
