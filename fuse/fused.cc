#include "gemops/fuse/fused.h"

#include <pthread.h>

#include <cstring>
#include <map>
#include <mutex>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/device/stream_internals.h"
#include "gemops/fuse/fork.h"
#include "gemops/fuse/plan.h"
#include "gemops/fuse/recording.h"
#include "gemops/fuse/trace.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/cpu/tiler.h"
#include "gemops/table/table.h"

namespace gemops::fuse {
namespace {

// A function that meets more kinds of input than this starts afresh.
constexpr size_t kMaxPlans = 256;

// All that a plan depends on.
using Signature = absl::InlinedVector<int64_t, 64>;

int64_t BitsAt(const void* data, DType dtype) {
  int64_t bits = 0;
  std::memcpy(&bits, data, SizeOf(dtype));
  return bits;
}

absl::Status Sign(const Stream& stream, absl::Span<const Operand> inputs,
                  Signature& signature) {
  const Device device = stream.device();
  signature = {device.is_cpu() ? -1 : device.index(),
               StreamInternals::has_gpu_strides(stream)};
  for (const Operand& input : inputs) {
    const View* view = input.view();
    if (view == nullptr) {
      const Scalar& number = input.scalar();
      signature.push_back(~static_cast<int64_t>(number.dtype()));
      signature.push_back(BitsAt(number.data(), number.dtype()));
      continue;
    }
    const bool is_read = IsReadAtOnce(*view, stream);
    const absl::Status status = is_read ? CheckView("it", *view, Device::Cpu())
                                        : CheckStoredView("it", *view, device);
    if (!status.ok()) {
      return Named(absl::StrCat("input ", &input - inputs.data()), status);
    }
    signature.push_back(static_cast<int64_t>(view->dtype()));
    signature.push_back(is_read ? -1 : view->rank());
    signature.push_back(is_read ? BitsAt(view->data(), view->dtype())
                                : reinterpret_cast<intptr_t>(view->data()) %
                                      kAlignment);
    for (const int64_t size : view->sizes()) signature.push_back(size);
    for (const int64_t stride : view->strides()) signature.push_back(stride);
  }
  return absl::OkStatus();
}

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
  explicit State(Recording recording) : recording_(std::move(recording)) {}

  const Recording& recording() const { return recording_; }

  absl::StatusOr<std::shared_ptr<const Plan>> PlanFor(
      const Stream& stream, absl::Span<const Operand> inputs) {
    GEMOPS_RETURN_IF_ERROR(
        CheckCount("inputs", recording_.input_count, inputs.size()));
    Signature signature;
    GEMOPS_RETURN_IF_ERROR(Sign(stream, inputs, signature));
    {
      const std::lock_guard lock(mutex_);
      const auto found = plans_.find(signature);
      if (found != plans_.end()) return found->second;
    }
    // Ops initialise some static variables when they are first traced.
    const ForkBlocker blocker;
    GEMOPS_DECLARE_OR_RETURN(graph, Trace(recording_, stream, inputs));
    const auto plan = std::make_shared<const Plan>(std::move(graph), stream);
    Plans dropped;  // Destroyed once the mutex is free.
    const std::lock_guard lock(mutex_);
    if (plans_.size() >= kMaxPlans) plans_.swap(dropped);
    return plans_[signature] = plan;
  }

 private:
  using Plans = std::map<Signature, std::shared_ptr<const Plan>>;

  const Recording recording_;
  std::mutex& mutex_ = BorrowForkSafeMutex();
  Plans plans_;
};

Fused::Fused(size_t input_count,
             absl::FunctionRef<Expr(absl::Span<const Expr>)> body)
    : state_(std::make_shared<State>(Record(input_count, body))) {}

size_t Fused::input_count() const { return state_->recording().input_count; }

size_t Fused::output_count() const {
  return state_->recording().results.size();
}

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
  GEMOPS_DECLARE_OR_RETURN(plan, state_->PlanFor(stream, inputs));
  return plan->Run(stream, inputs, outs);
}

absl::StatusOr<std::string> Fused::Explain(
    const Stream& stream, absl::Span<const Operand> inputs) const {
  GEMOPS_DECLARE_OR_RETURN(plan, state_->PlanFor(stream, inputs));
  return plan->Explain();
}

}  // namespace gemops::fuse
