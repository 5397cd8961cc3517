#include "gemops/fuse/fused.h"

#include <pthread.h>

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/fuse/fork.h"
#include "gemops/fuse/graph/build.h"
#include "gemops/fuse/run/executable.h"
#include "gemops/fuse/run/vector_calls.h"
#include "gemops/ops/cpu/tiler.h"
#include "gemops/table/table.h"

namespace gemops::fuse {
namespace {

// A function keeps this many plans, and drops the one that has gone longest
// without making an executable.
constexpr size_t kMaxPlans = 256;
// Its first few plans assume that integers which are equal in one call always
// are, which makes them quicker to bind. If it needs more, coincidences may be
// why, so later plans assume no such thing.
constexpr int64_t kUnifyingPlans = 3;
// It keeps this many executables, and then drops them all: they are quick to
// make again from the plans.
constexpr size_t kMaxExecutables = 1024;

absl::Status CheckCount(std::string_view what, size_t wanted, size_t given) {
  if (wanted == given) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "the function has ", wanted, " ", what, ", but was given ", given));
}

// A child that is forked while another thread initialises a static variable
// would wait for that thread for ever. These are the ones that a call can reach
// outside a ForkBlocker, and using each makes sure that it is initialised.
void FinishStaticInitialisers() {
  AllOps();
  cpu::StreamingBytes();
  Stream().allocator();
}

[[gnu::constructor]] void RegisterForkHandler() {
  pthread_atfork(FinishStaticInitialisers, nullptr, nullptr);
}

}  // namespace

class Fused::State {
 public:
  explicit State(Function function) : function_(std::move(function)) {}

  const Function& function() const { return function_; }
  int64_t plan_count() const { return plan_count_; }

  absl::StatusOr<std::shared_ptr<const Executable>> ExecutableFor(
      const Stream& stream, absl::Span<const Operand> inputs) {
    GEMOPS_RETURN_IF_ERROR(
        CheckCount("inputs", function_.input_count, inputs.size()));
    Signature signature;
    GEMOPS_RETURN_IF_ERROR(Sign(stream, inputs, signature));
    Plans plans;
    {
      const std::lock_guard lock(mutex_);
      const auto found = executables_.find(signature);
      if (found != executables_.end()) return found->second;
      plans = plans_;
    }
    // Ops initialise some static variables when they first infer.
    const ForkBlocker blocker;
    Bindings bindings = Bindings::Hints();
    GEMOPS_DECLARE_OR_RETURN(plan,
                             FindPlan(plans, stream, signature, bindings));
    const auto executable =
        std::make_shared<const Executable>(plan, bindings, stream);

    // What is dropped is destroyed once the mutex is free: `plans` holds those.
    Executables dropped;
    const std::lock_guard lock(mutex_);
    std::erase(plans_, plan);
    plans_.insert(plans_.begin(), plan);
    if (plans_.size() > kMaxPlans) plans_.pop_back();
    if (executables_.size() >= kMaxExecutables) executables_.swap(dropped);
    return executables_.try_emplace(signature, executable).first->second;
  }

 private:
  using Plans = std::vector<std::shared_ptr<const Plan>>;
  using Executables = std::map<Signature, std::shared_ptr<const Executable>>;

  // The first of `plans` whose guards the call passes, or else a new one. It
  // sets the call's bindings for that plan.
  absl::StatusOr<std::shared_ptr<const Plan>> FindPlan(
      const Plans& plans, const Stream& stream, const Signature& signature,
      Bindings& bindings) {
    for (const std::shared_ptr<const Plan>& plan : plans) {
      if (plan->graph.env->Bind(stream, signature, bindings)) return plan;
    }
    bindings = Bindings::Hints();
    return Plan::Make(function_, stream, signature,
                      /*unifies=*/plan_count_++ < kUnifyingPlans);
  }

  const Function function_;
  std::atomic<int64_t> plan_count_ = 0;
  std::mutex& mutex_ = BorrowForkSafeMutex();
  Plans plans_;  // The latest to make an executable comes first.
  Executables executables_;
};

Fused::Fused(size_t input_count,
             absl::FunctionRef<Expr(absl::Span<const Expr>)> body)
    : state_(std::make_shared<State>(Record(input_count, body))) {}

size_t Fused::input_count() const { return state_->function().input_count; }

size_t Fused::output_count() const { return state_->function().results.size(); }

int64_t Fused::plan_count() const { return state_->plan_count(); }

absl::StatusOr<std::vector<Tensor>> Fused::operator()(
    const Stream& stream, absl::Span<const Operand> inputs) const {
  std::vector<Tensor> results;
  // Outputs are asked for in their order.
  const auto allocate =
      [&](const TensorSpec& spec) -> absl::StatusOr<MutableView> {
    GEMOPS_DECLARE_OR_RETURN(tensor, Tensor::Empty(stream, spec));
    results.push_back(std::move(tensor));
    return MutableView(results.back());
  };
  const std::vector<Output> outs(output_count(), allocate);
  GEMOPS_RETURN_IF_ERROR(Into(stream, inputs, outs));
  return results;
}

absl::Status Fused::Into(const Stream& stream, absl::Span<const Operand> inputs,
                         absl::Span<const Output> outs) const {
  GEMOPS_RETURN_IF_ERROR(CheckCount("outputs", output_count(), outs.size()));
  GEMOPS_DECLARE_OR_RETURN(executable, state_->ExecutableFor(stream, inputs));
  return executable->Run(stream, inputs, outs);
}

absl::Status Fused::IntoEach(const Stream& stream, absl::Span<const Call> calls,
                             Uncompiled uncompiled) const {
  for (const auto [inputs, outs] : calls) {
    GEMOPS_RETURN_IF_ERROR(CheckCount("outputs", output_count(), outs.size()));
    GEMOPS_RETURN_IF_ERROR(CheckCount("inputs", input_count(), inputs.size()));
  }
  const auto run_each = [&](absl::Span<const Call> each) -> absl::Status {
    std::vector<std::shared_ptr<const Executable>> executables;
    executables.reserve(each.size());
    for (const Call& call : each) {
      GEMOPS_DECLARE_OR_RETURN(own, state_->ExecutableFor(stream, call.inputs));
      executables.push_back(std::move(own));
    }
    return Executable::RunEach(stream, executables, each, uncompiled);
  };
  const Call* longest = LongestVectorCall(state_->function(), stream, calls);
  if (longest == nullptr) return run_each(calls);
  GEMOPS_DECLARE_OR_RETURN(executable,
                           state_->ExecutableFor(stream, longest->inputs));
  return RunVectorCalls(stream, *executable, calls, run_each);
}

absl::StatusOr<std::string> Fused::Explain(
    const Stream& stream, absl::Span<const Operand> inputs) const {
  GEMOPS_DECLARE_OR_RETURN(executable, state_->ExecutableFor(stream, inputs));
  return executable->Explain();
}

}  // namespace gemops::fuse
