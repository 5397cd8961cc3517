#include "update_in_place.h"

#include <c10/core/DeviceGuard.h>
#include <c10/core/InferenceMode.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>
#include <mutex>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

#include "all_overloads.h"
#include "errors.h"
#include "fused_function.h"
#include "runner.h"
#include "streams.h"
#include "tensors.h"
#include "watch.h"

namespace gemops::adapter {
namespace {

// A fused function needs a temporary for a result that is less aligned.
constexpr uintptr_t kResultAlignment = 16;

constexpr std::string_view kListPrefix = "_foreach_";

struct Update {
  std::shared_ptr<gemops_function> function;
  // The overloads of the ops that the function has fused, and of their forms
  // for lists.
  std::vector<const Overload*> overloads;
};

// Each combination of an optimizer's options has one text, so all are kept.
const Update& UpdateFor(const std::string& text) {
  static auto& known = *new std::unordered_map<std::string, Update>;
  {
    const std::lock_guard lock(StateMutex());
    const auto found = known.find(text);
    if (found != known.end()) return found->second;
  }
  Update update = {FunctionFor(text)};
  for (const Overload* overload : Overloads()) {
    std::string_view op = overload->op();
    if (op.starts_with(kListPrefix)) op.remove_prefix(kListPrefix.size());
    if (text.find(c10::str('\n', op, ' ')) != std::string::npos) {
      update.overloads.push_back(overload);
    }
  }
  const std::lock_guard lock(StateMutex());
  return known.try_emplace(text, std::move(update)).first->second;
}

// Whether it is a dense tensor of floats that may be written, and for which
// PyTorch would do nothing but run the kernels.
bool IsPlainRun(const c10::IValue& value) {
  if (!value.isTensor()) return false;
  const at::Tensor& tensor = value.toTensor();
  return IsPlain(tensor.key_set()) && (tensor.is_cpu() || tensor.is_cuda()) &&
         tensor.is_floating_point() && tensor.is_non_overlapping_and_dense() &&
         !tensor._fw_grad(/*level=*/0).defined() &&
         (!tensor.is_inference() || c10::InferenceMode::is_enabled());
}

// Whether the same position in memory has the same index in both.
bool HaveOneLayout(const at::Tensor& a, const at::Tensor& b) {
  return a.dtype() == b.dtype() && a.device() == b.device() &&
         a.sizes() == b.sizes() &&
         ((a.is_contiguous() && b.is_contiguous()) ||
          a.strides() == b.strides());
}

// Whether `count` is a plain number on the CPU, with the bits of `first`.
bool IsSameCount(const c10::IValue& count, const c10::IValue& first) {
  if (!IsPlainRun(count)) return false;
  const at::Tensor& own = count.toTensor();
  return own.is_cpu() && own.dim() == 0 &&
         HaveOneLayout(own, first.toTensor()) &&
         std::memcmp(own.const_data_ptr(), first.toTensor().const_data_ptr(),
                     own.nbytes()) == 0;
}

// A count that two parameters share goes up twice, so their order matters.
bool ShareMemory(c10::ArrayRef<c10::IValue> counts) {
  std::vector<const void*> addresses;
  for (const c10::IValue& count : counts) {
    if (!IsPlainRun(count)) continue;
    addresses.push_back(count.toTensor().const_data_ptr());
  }
  std::ranges::sort(addresses);
  return std::ranges::adjacent_find(addresses) != addresses.end();
}

// The arguments of gemops_call_each. It passes tensors as vectors, so that all
// shapes share one plan.
class Arguments {
 public:
  explicit Arguments(const UpdateCalls& calls)
      : calls_(calls), most_calls_(calls.tensors.at(0).toListRef().size()) {
    for (const c10::IValue& list : calls.tensors) {
      lists_.push_back(list.toListRef());
      TORCH_CHECK(lists_.back().size() == most_calls_,
                  "the lists differ in length");
    }
    for (const c10::IValue& number : calls.numbers) {
      numbers_.push_back(number.isInt() ? gemops_int(number.toInt())
                                        : gemops_real(number.toDouble()));
    }
    // Nothing may move once it is pointed to.
    lengths_.reserve(most_calls_);
    views_.reserve(most_calls_ * calls.tensors.size());
    args_.reserve(most_calls_ * (calls.tensors.size() + calls.numbers.size()));
    results_.reserve(most_calls_ * calls.written.size());
  }

  const c10::IValue& At(size_t position, size_t call) const {
    return lists_.at(position)[call];
  }

  size_t call_count() const { return lengths_.size(); }

  // What the calls read and write.
  int64_t Bytes() const {
    int64_t each_list = 0;
    for (size_t call = 0; call < call_count(); ++call) {
      each_list += DistinctBytes(At(0, call));
    }
    return each_list *
           (std::ssize(calls_.tensors) + std::ssize(calls_.written));
  }

  // Returns false if the next call must be left to PyTorch.
  bool AppendCall() {
    const size_t call = call_count();
    if (call == most_calls_ || !Suits(call)) return false;
    lengths_.push_back(At(0, call).toTensor().numel());
    const size_t first_view = views_.size();
    for (size_t i = 0; i < calls_.tensors.size(); ++i) {
      const c10::TensorImpl* tensor = At(i, call).unsafeToTensorImpl();
      DLTensor& view = views_.emplace_back();
      Describe(tensor, tensor->data(), view);
      view.ndim = 1;
      view.shape = &lengths_.back();
      view.strides = &stride_;
      args_.push_back(gemops_tensor(&view));
    }
    args_.insert(args_.end(), numbers_.begin(), numbers_.end());
    for (const c10::IValue& index : calls_.written) {
      results_.push_back(views_[first_view + index.toInt()]);
    }
    return true;
  }

  // Whether the memory of these calls' tensors meets that of the later calls'.
  // PyTorch's ops on lists would then take their turns on it in another order.
  bool MeetLaterCalls() const {
    if (call_count() == most_calls_) return false;
    // The bytes that each tensor spans, and whether it belongs to a later call.
    std::vector<std::tuple<const char*, const char*, bool>> spans;
    for (size_t call = 0; call < most_calls_; ++call) {
      for (size_t i = 0; i < calls_.tensors.size(); ++i) {
        const at::Tensor& tensor = At(i, call).toTensor();
        if (!IsPlain(tensor.key_set()) || tensor.numel() == 0) continue;
        const auto* begin = static_cast<const char*>(tensor.const_data_ptr());
        spans.emplace_back(begin, begin + SpanOf(tensor), call >= call_count());
      }
    }
    std::ranges::sort(spans);
    const char* ends[2] = {};
    for (const auto& [begin, end, is_later] : spans) {
      if (begin < ends[!is_later]) return true;
      ends[is_later] = std::max(ends[is_later], end);
    }
    return false;
  }

  // It is cancelled until a GPU has the kernel, since PyTorch's ops on lists
  // are faster than running the function step by step.
  gemops_status Call(const gemops_function* function,
                     const gemops_stream* stream) const {
    return gemops_call_each(function, stream, call_count(), args_.data(),
                            args_.size(), results_.data(), results_.size(),
                            /*only_if_compiled=*/1);
  }

 private:
  bool Suits(size_t call) const {
    if (!calls_.counts.empty() &&
        !IsSameCount(calls_.counts.at(call), calls_.counts[0])) {
      return false;
    }
    for (size_t i = 0; i < calls_.tensors.size(); ++i) {
      if (!IsPlainRun(At(i, call)) ||
          (i > 0 &&
           !HaveOneLayout(At(i, call).toTensor(), At(0, call).toTensor()))) {
        return false;
      }
    }
    return At(0, call).toTensor().device() == At(0, 0).toTensor().device() &&
           std::ranges::all_of(calls_.written, [&](const c10::IValue& index) {
             return CanReplace(index.toInt(), call);
           });
  }

  // The function would read a tensor that is given twice before it writes it,
  // which the ops do not. The library refuses any other overlap.
  bool CanReplace(size_t position, size_t call) const {
    const at::Tensor& written = At(position, call).toTensor();
    // This gives a copy-on-write tensor memory of its own.
    const void* data = written.mutable_data_ptr();
    for (size_t i = 0; i < calls_.tensors.size() && written.numel() > 0; ++i) {
      if (i != position && At(i, call).toTensor().const_data_ptr() == data) {
        return false;
      }
    }
    return reinterpret_cast<uintptr_t>(data) % kResultAlignment == 0;
  }

  const UpdateCalls& calls_;
  const size_t most_calls_;
  std::vector<c10::ArrayRef<c10::IValue>> lists_;
  std::vector<gemops_arg> numbers_;
  int64_t stride_ = 1;
  std::vector<int64_t> lengths_;
  std::vector<DLTensor> views_;
  std::vector<gemops_arg> args_;
  std::vector<DLTensor> results_;
};

// Whether no kernel is being compiled, and some have failed to be.
bool HasCompilerFailed(const gemops_stream* stream) {
  int is_idle = 0;
  gemops_kernel_counts counts = {};
  return gemops_load_kernels(stream, &is_idle) == GEMOPS_OK && is_idle != 0 &&
         gemops_count_kernels(&counts) == GEMOPS_OK && counts.failed > 0;
}

}  // namespace

int64_t UpdateInPlace(const UpdateCalls& calls) {
  const Update& update = UpdateFor(calls.text);
  if (watch == Watch::kVerify || !DispatchesPlainly() ||
      ShareMemory(calls.counts) ||
      !std::ranges::all_of(update.overloads, &Overload::is_taken_over)) {
    return 0;
  }
  Arguments arguments(calls);
  while (arguments.AppendCall()) continue;
  if (arguments.call_count() == 0 || arguments.MeetLaterCalls()) return 0;

  const c10::Device device = arguments.At(0, 0).toTensor().device();
  const c10::DeviceGuard guard(device);
  const gemops_stream* stream = CurrentStream(device);
  if (stream == nullptr) return 0;
  gemops_status status = GEMOPS_OK;
  const auto run = [&] {
    const ProfilerRange range(kFusedProfilerName);
    status = arguments.Call(update.function.get(), stream);
    if (status != GEMOPS_OK) ThrowUnlessPyTorchShouldTry(status);
    return status == GEMOPS_OK;
  };
  if (!(watch == Watch::kOff
            ? run()
            : RunReported(calls.text, device, arguments.Bytes(), run))) {
    if (status != GEMOPS_CANCELLED || !HasCompilerFailed(stream)) return 0;
    // It may be another kernel that has failed, while this one has just come.
    if (!run()) return -1;
  }
  for (size_t call = 0; call < arguments.call_count(); ++call) {
    for (const c10::IValue& index : calls.written) {
      arguments.At(index.toInt(), call).unsafeToTensorImpl()->bump_version();
    }
    if (calls.counts.empty()) continue;
    const at::Tensor& count = calls.counts[call].toTensor();
    const at::Tensor& next = calls.next_count.toTensor();
    TORCH_INTERNAL_ASSERT(HaveOneLayout(count, next));
    std::memcpy(count.mutable_data_ptr(), next.const_data_ptr(),
                count.nbytes());
    count.unsafeGetTensorImpl()->bump_version();
  }
  return static_cast<int64_t>(arguments.call_count());
}

}  // namespace gemops::adapter
