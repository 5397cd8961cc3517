#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_CALL_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_CALL_H_

#include <ATen/core/IListRef.h>
#include <ATen/core/List.h>
#include <ATen/core/Tensor.h>
#include <c10/util/SmallVector.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "c_api.h"

namespace gemops::adapter {

// What an overload's argument is to the op: one of its parameters, one of its
// outputs, or, in place, both. The other is -1.
struct Role {
  int8_t parameter;
  int8_t output;
  // Whether it is a tensor that holds a number for each tensor of a list.
  bool packs_numbers;
  // Whether the op may write to it, although the schema does not say so.
  bool is_updated;
};

// Throws the errors that PyTorch would not, and warns of a device that is lost.
void ThrowIfFailed(GemopsOutcome outcome);

// One ATen call on its way to gemops.
class Call {
 public:
  // With a batch, Run() only checks the call and adds it to that.
  explicit Call(GemopsBatch* batch = nullptr) {
    for (auto& each : call_.arguments) each.kind = each.kGemopsDefault;
    call_.batch = batch;
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  // Each argument must outlive the call. Outputs come in their order.
  void Add(Role role, const at::Tensor& tensor);
  void Add(Role role, const at::ITensorListRef& tensors);
  void Add(Role role, const at::TensorList& tensors) {
    Add(role, at::ITensorListRef(tensors));
  }
  // Those that are there fill the parameter, and their dims the next.
  void Add(Role role, const c10::List<std::optional<at::Tensor>>& indices);
  void Add(Role role, const at::Scalar& number);
  void Add(Role role, at::IntArrayRef dims) {
    Set(role, GemopsArgument::kGemopsDims, dims.data(), dims.size());
  }
  void Add(Role role, const int64_t& dim) { Add(role, at::IntArrayRef(dim)); }
  void Add(Role role, c10::SymIntArrayRef dims) {
    Add(role, C10_AS_INTARRAYREF_SLOW(dims));
  }
  void Add(Role role, const c10::SymInt& dim) {
    Add(role, numbers_[role.parameter].integer = dim.expect_int());
  }
  void Add(Role role, double number) { Add(role, at::Scalar(number)); }
  void Add(Role role, bool flag) {
    Set(role, GemopsArgument::kGemopsFlag, nullptr, flag);
  }
  template <size_t kSize>
  void Add(Role role, const std::array<bool, kSize>& mask) {
    std::ranges::copy(mask, listed_.begin());
    Add(role, at::IntArrayRef(listed_.data(), kSize));
  }
  void Add(Role role, at::ScalarType dtype);
  void Add(Role role, std::string_view word) {
    Set(role, GemopsArgument::kGemopsWord, word.data(), word.size());
  }
  void Add(Role role, const at::OptionalIntArrayRef& dims) {
    if (dims.has_value()) Add(role, *dims);
  }
  void Add(Role role, const std::optional<at::Tensor>& tensor) {
    if (tensor.has_value() && tensor->defined()) Add(role, *tensor);
  }
  template <class T>
  void Add(Role role, const std::optional<T>& argument) {
    if (argument.has_value()) Add(role, *argument);
  }

  // Returns false, having changed nothing, if PyTorch should take the call.
  bool Run(const GemopsOp* op);

  // Whether it has tensors both on the CPU and on a GPU.
  bool spans_devices() const { return has_cpu_ && !device_.is_cpu(); }

  // After Run() returned false.
  const std::string& decline_reason() const { return decline_reason_; }

  // After Run() returned true, if the call has no destinations.
  at::Tensor TakeResult(size_t index) { return std::move(results_[index]); }
  // The same for an op whose one result is a vector: each of its elements.
  std::vector<at::Tensor> TakeResults();

 private:
  union Number {
    bool boolean;
    int64_t integer;
    double real;
  };

  void Set(Role role, decltype(GemopsArgument::kind) kind, const void* data,
           size_t count) {
    call_.arguments[role.parameter].kind = kind;
    call_.arguments[role.parameter].plain = {data, count,
                                             input_tensors_.size()};
  }
  GemopsView& SetOperand(Role role) {
    call_.arguments[role.parameter].kind = GemopsArgument::kGemopsOperand;
    return call_.arguments[role.parameter].view;
  }

  template <class... Parts>
  [[gnu::cold, gnu::noinline]] void Decline(const Parts&... reason);
  bool declined() const { return !decline_reason_.empty(); }
  int32_t Accept(at::ScalarType dtype);
  bool Accept(const at::Tensor& tensor);

  GemopsOutcome Attempt(const GemopsOp* op);
  GemopsOutcome AttemptAroundOverlap(const GemopsOp* op);
  bool PyTorchRefusesOverlap(const at::Tensor& destination) const;
  bool ReadsNumberFromDestination() const;
  bool ProvideOutput(size_t index, GemopsView& view);
  bool OverflowsOtherwise(at::ScalarType result) const;
  bool FollowsDefaultDType(at::ScalarType result) const;
  bool SharesStorage(size_t destination) const;
  void FillDestinations();

  GemopsCall call_;
  c10::Device device_ = c10::kCPU;
  // The operands that are not numbers, and those of the lists.
  c10::SmallVector<const c10::TensorImpl*, 8> input_tensors_;
  bool has_dtype_ = false;
  bool in_place_ = false;
  bool has_cpu_ = false;
  GemopsFamily family_ = kGemopsPointwise;
  // Whether results go to temporaries, even where a destination would do.
  bool stages_results_ = false;
  std::array<Number, kGemopsMaxArguments> numbers_;
  // For a mask, or for the dims of indices.
  std::array<int64_t, 8> listed_;
  std::vector<at::Tensor> moved_indices_;
  c10::SmallVector<const at::Tensor*, kGemopsMaxResults> destinations_;
  std::array<at::Tensor, kGemopsMaxResults> results_;
  std::string decline_reason_;
  std::exception_ptr output_error_;
};

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_CALL_H_
