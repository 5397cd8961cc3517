// A call of a fused function. If gemops declines it, its ops run one by one, so
// that each gives PyTorch's result or error.

#include <c10/core/DeviceGuard.h>
#include <c10/util/SmallVector.h>

#include <atomic>
#include <cstdio>
#include <cstring>
#include <exception>
#include <map>
#include <mutex>
#include <string>

#include "call.h"
#include "graph.h"
#include "registration.h"
#include "tensors.h"
#include "watch.h"

namespace gemops::adapter {
namespace {

// A model's layers have the same functions, and so share their plans.
std::shared_ptr<GemopsFusion> FusionFor(const std::string& text) {
  static auto& known = *new std::map<std::string, std::weak_ptr<GemopsFusion>>;
  const std::lock_guard lock(StateMutex());
  std::erase_if(known, [](const auto& each) { return each.second.expired(); });
  if (std::shared_ptr<GemopsFusion> fusion = known[text].lock()) return fusion;
  const std::shared_ptr<GemopsFusion> fusion(GemopsOpenFusion(text.c_str()),
                                             GemopsCloseFusion);
  TORCH_CHECK(fusion != nullptr, "gemops cannot read this function:\n", text);
  known[text] = fusion;
  return fusion;
}

// (text, device, the inputs' slots, the results' slots, for each result the
// slot that it is written over or -1, its ops, whether to explain)
class FusedCall final : public Instruction {
 public:
  explicit FusedCall(c10::ArrayRef<c10::IValue> parts)
      : fusion_(FusionFor(parts[0].toStringRef())),
        device_(parts[1].toDevice()),
        inputs_(IntsOf(parts[2])),
        results_(IntsOf(parts[3])),
        destinations_(IntsOf(parts[4])),
        unfused_(parts[5]),
        explains_(parts[6].toBool()) {}

  void Run(Slots& slots) const override {
    const bool explains = explains_ && explains_.exchange(false);
    const char* refusal = watch.load(std::memory_order_relaxed) == Watch::kOff
                              ? Attempt(slots, explains)
                              : AttemptWatched(slots, explains);
    if (refusal == nullptr) return;
    if (explains) std::fprintf(stderr, "unfused: %s\n", refusal);
    unfused_.Run(slots);
  }

 private:
  struct Outputs {
    const FusedCall& call;
    Slots& slots;
    std::exception_ptr error;
  };

  static bool Provide(void* context, size_t index, GemopsView* view) {
    auto& [call, slots, error] = *static_cast<Outputs*>(context);
    try {
      c10::IValue& result = slots[call.results_[index]];
      if (call.destinations_[index] >= 0) {
        // Autograd forbids some writes to a view, which a result must allow.
        const at::Tensor& over = slots[call.destinations_[index]].toTensor();
        result = over.is_view() ? over.tensor_data() : over;
        DescribeMutable(result.toTensor(), *view);
        return IsPlain(result.toTensor().key_set());
      }
      result = at::Tensor(Empty({view->sizes, view->rank}, view->strides,
                                kDTypes[view->dtype], call.device_));
      view->data = result.toTensor().storage().data();
      return true;
    } catch (...) {
      error = std::current_exception();
      return false;
    }
  }

  // Returns why it was declined, or null.
  const char* Attempt(Slots& slots, bool explains) const {
    c10::SmallVector<GemopsView, 8> views(inputs_.size());
    c10::SmallVector<int64_t, 8> numbers(inputs_.size());
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const c10::IValue& input = slots[inputs_[i]];
      if (input.isTensor() && IsPlain(input.toTensor().key_set())) {
        const c10::TensorImpl* tensor = input.unsafeToTensorImpl();
        Describe(tensor, tensor->data(), views[i]);
      } else if (input.isInt() || input.isDouble() || input.isBool()) {
        const at::Scalar number = input.toScalar();
        std::memcpy(&numbers[i], number.data_ptr(), sizeof(int64_t));
        views[i] = {
            .data = &numbers[i],
            .dtype = kDTypeOfScalarType[static_cast<size_t>(number.type())],
            .device = kGemopsNumber};
      } else {
        return "an input is neither a plain tensor nor a number";
      }
    }
    c10::OptionalDeviceGuard guard;
    if (!device_.is_cpu()) guard.reset_device(device_);
    const GemopsStream* stream = CurrentStream(device_);
    if (explains) GemopsExplainFusion(fusion_.get(), stream, views.data());

    const ProfilerRange range(profiler_name_);
    Outputs outputs = {*this, slots};
    GemopsCall call;
    call.provide_output = Provide;
    call.context = &outputs;
    const GemopsOutcome outcome =
        GemopsRunFusion(fusion_.get(), stream, views.data(), &call);
    if (outputs.error) std::rethrow_exception(outputs.error);
    ThrowIfFailed(outcome);
    return outcome == kGemopsDone ? nullptr : GemopsLastError();
  }

  const char* AttemptWatched(Slots& slots, bool explains) const {
    const char* refusal = nullptr;
    const auto run = [&] {
      refusal = Attempt(slots, explains);
      return refusal == nullptr;
    };
    if (!CanWatch(device_)) {
      run();
    } else {
      if (watch == Watch::kVerify) VerifyOn(slots);
      RunTimed(device_, fused_groups.findings, run);
    }
    const std::lock_guard lock(StateMutex());
    fused_groups.calls += refusal == nullptr;
    return refusal;
  }

  // Compares the group with its ops one by one, on PyTorch's kernels.
  void VerifyOn(const Slots& slots) const {
    const auto attempt = [&](Trial whose) {
      trial = Trial::kTheirs;
      Slots own(slots.size());
      for (const int64_t slot : inputs_) own[slot] = slots[slot];
      for (const int64_t slot : destinations_) {
        if (slot >= 0) own[slot] = slots[slot].toTensor().clone();
      }
      if (whose == Trial::kTheirs) {
        unfused_.Run(own);
      } else if (Attempt(own, /*explains=*/false) == nullptr) {
        trial = Trial::kOurs;
      }
      Results results;
      for (const int64_t slot : results_) {
        if (own[slot].isTensor()) results.push_back(own[slot].toTensor());
      }
      return results;
    };
    Verify("fused", attempt, LargestInput(slots), fused_groups.findings);
  }

  // A sum may cancel, so its error is judged against the size of its terms.
  at::Tensor LargestInput(const Slots& slots) const {
    at::Tensor largest;
    for (const int64_t slot : inputs_) {
      if (!slots[slot].isTensor()) continue;
      const at::Tensor& input = slots[slot].toTensor();
      if (!input.is_floating_point()) continue;
      if (!largest.defined() || input.numel() > largest.numel())
        largest = input;
    }
    return largest;
  }

  const std::shared_ptr<GemopsFusion> fusion_;
  const std::string profiler_name_ = "gemops::fused";
  const c10::Device device_;
  const std::vector<int64_t> inputs_;
  const std::vector<int64_t> results_;
  const std::vector<int64_t> destinations_;
  const Block unfused_;
  mutable std::atomic<bool> explains_;
};

}  // namespace

std::unique_ptr<Instruction> MakeFusedCall(const c10::IValue& description) {
  return std::make_unique<FusedCall>(PartsOf(description));
}

}  // namespace gemops::adapter
