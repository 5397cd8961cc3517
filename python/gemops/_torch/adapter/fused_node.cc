// A node that calls a fused function. If gemops declines it, its ops run one by
// one, so that each gives PyTorch's result or error.

#include <c10/core/DeviceGuard.h>
#include <c10/util/ScopeExit.h>
#include <c10/util/SmallVector.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <exception>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>

#include "errors.h"
#include "fused_function.h"
#include "runner.h"
#include "tensors.h"
#include "threads.h"
#include "watch.h"

namespace gemops::adapter {
namespace {

// Whether the text of a function has a step of plain arithmetic.
bool HasArithmetic(const std::string& text) {
  return std::ranges::any_of(
      std::array{"\nadd ", "\nsub ", "\nmul ", "\ndiv "},
      [&](const char* step) { return text.find(step) != text.npos; });
}

// Of three or more passes that differ only in their sizes, keeps the first.
std::string FoldRepeats(const char* explanation) {
  const auto without_sizes = [](std::string line) {
    const size_t open = line.find('[');
    if (open != line.npos) line.erase(open, line.find(']') - open);
    return line;
  };
  std::vector<std::string> lines;
  std::unordered_map<std::string, int> counts;
  std::istringstream stream(explanation);
  for (std::string line; std::getline(stream, line);) {
    ++counts[without_sizes(line)];
    lines.push_back(line);
  }
  std::string folded;
  for (const std::string& line : lines) {
    int& count = counts[without_sizes(line)];
    if (count > 0) folded += line + '\n';
    if (count > 2) {
      folded += c10::str("  and ", count - 1, " more passes like it\n");
      count = 0;
    }
  }
  return folded;
}

class FusedNode final : public Node {
 public:
  explicit FusedNode(Fields fields)
      : text_(fields[0].toStringRef()),
        function_(FunctionFor(text_)),
        device_(fields[1].toDevice()),
        inputs_(IntsOf(fields[2])),
        results_(IntsOf(fields[3])),
        destinations_(IntsOf(fields[4])),
        unfused_(fields[5]),
        notes_results_(kMayHaveLostThreads && device_.is_cpu() &&
                       HasArithmetic(text_)),
        heading_(fields[7].toStringRef()),
        explains_(fields[6].toBool()) {}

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
  static constexpr int64_t kInner = -2;

  struct Outputs {
    const FusedNode& call;
    Slots& slots;
    std::exception_ptr error;
  };

  static int Provide(void* context, size_t index, DLTensor* view) {
    auto& [call, slots, error] = *static_cast<Outputs*>(context);
    if (call.notes_results_) NotePointwise(*view);
    try {
      c10::IValue& result = slots[call.results_[index]];
      if (call.destinations_[index] >= 0) {
        // Autograd forbids some writes to a view, which a result must allow.
        const at::Tensor& over = slots[call.destinations_[index]].toTensor();
        result = over.is_view() ? over.tensor_data() : over;
        DescribeMutable(result.toTensor(), *view);
        return IsPlain(result.toTensor().key_set());
      }
      result = at::Tensor(Empty(SizesOf(*view), view->strides,
                                ToScalarType(view->dtype), call.device_,
                                call.destinations_[index] == kInner));
      view->data = const_cast<void*>(result.toTensor().storage().data());
      return true;
    } catch (...) {
      error = std::current_exception();
      return false;
    }
  }

  // Calls the function. Returns null, or the reason that it was declined.
  const char* Attempt(Slots& slots, bool explains) const {
    c10::SmallVector<DLTensor, 8> views;
    c10::SmallVector<gemops_arg, 8> args;
    views.resize_for_overwrite(inputs_.size());
    args.resize_for_overwrite(inputs_.size());
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const c10::IValue& input = slots[inputs_[i]];
      if (input.isTensor() && IsPlain(input.toTensor().key_set())) {
        const c10::TensorImpl* tensor = input.unsafeToTensorImpl();
        Describe(tensor, tensor->data(), views[i]);
        args[i] = gemops_tensor(&views[i]);
      } else if (input.isInt()) {
        args[i] = gemops_int(input.toInt());
      } else if (input.isDouble()) {
        args[i] = gemops_real(input.toDouble());
      } else if (input.isBool()) {
        args[i] = gemops_bool(input.toBool());
      } else {
        return "an input is neither a plain tensor nor a number";
      }
    }
    c10::OptionalDeviceGuard guard;
    if (!device_.is_cpu()) guard.reset_device(device_);
    const gemops_stream* stream = CurrentStream(device_);
    if (stream == nullptr) return WhyUnavailable(device_);
    const char* explanation = nullptr;
    if (explains && !heading_.empty() &&
        gemops_explain(function_.get(), stream, args.data(), args.size(),
                       &explanation) == GEMOPS_OK) {
      std::fprintf(stderr, "%s\n%s", heading_.c_str(),
                   FoldRepeats(explanation).c_str());
    }

    const ProfilerRange range(kFusedProfilerName);
    Outputs outputs = {*this, slots};
    const gemops_output_provider provider = {Provide, &outputs};
    const gemops_status status = gemops_call_with_provider(
        function_.get(), stream, args.data(), args.size(), &provider);
    if (status == GEMOPS_OK) return nullptr;
    if (outputs.error) std::rethrow_exception(outputs.error);
    ThrowUnlessPyTorchShouldTry(status);
    return gemops_last_error();
  }

  const char* AttemptWatched(Slots& slots, bool explains) const {
    if (watch == Watch::kVerify && CanWatch(device_)) VerifyOn(slots);
    const char* refusal = nullptr;
    int64_t bytes = 0;
    for (const int64_t slot : inputs_) bytes += DistinctBytes(slots[slot]);
    for (const int64_t slot : destinations_) {
      if (slot >= 0) bytes += DistinctBytes(slots[slot]);
    }
    RunReported(text_, device_, bytes, [&] {
      refusal = Attempt(slots, explains);
      return refusal == nullptr;
    });
    return refusal;
  }

  // Compares the function with its ops one by one, on PyTorch's kernels. It
  // leaves the slots as they were.
  void VerifyOn(Slots& slots) const {
    const auto attempt = [&](Trial whose) {
      trial = Trial::kTheirs;
      std::unordered_map<int64_t, c10::IValue> saved;
      const auto restore = c10::make_scope_exit([&] {
        for (auto& [slot, value] : saved) slots[slot] = std::move(value);
      });
      for (const int64_t slot : results_) saved.emplace(slot, slots[slot]);
      for (const int64_t slot : destinations_) {
        if (slot >= 0 && saved.emplace(slot, slots[slot]).second) {
          slots[slot] = slots[slot].toTensor().clone();
        }
      }
      if (whose == Trial::kTheirs) {
        unfused_.Run(slots);
      } else if (Attempt(slots, /*explains=*/false) == nullptr) {
        trial = Trial::kOurs;
      }
      Results results;
      for (const int64_t slot : results_) {
        if (slots[slot].isTensor()) results.push_back(slots[slot].toTensor());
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
      if (!largest.defined() || input.numel() > largest.numel()) {
        largest = input;
      }
    }
    return largest;
  }

  const std::string text_;
  const std::shared_ptr<gemops_function> function_;
  const c10::Device device_;
  const std::vector<int64_t> inputs_;
  const std::vector<int64_t> results_;
  const std::vector<int64_t> destinations_;
  const Block unfused_;
  const bool notes_results_;
  const std::string heading_;
  mutable std::atomic<bool> explains_;
};

}  // namespace

std::unique_ptr<Node> MakeFusedNode(Fields fields) {
  return std::make_unique<FusedNode>(fields);
}

}  // namespace gemops::adapter
