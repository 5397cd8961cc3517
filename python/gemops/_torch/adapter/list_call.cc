#include "list_call.h"

#include <c10/core/DeviceGuard.h>

#include <memory>

#include "errors.h"
#include "streams.h"

namespace gemops::adapter {
namespace {

constexpr const char* kLengthsDiffer =
    "the lists are empty or differ in length";

template <class T>
const T& ElementOf(at::ArrayRef<T> list, size_t index) {
  return list[index];
}
template <class T>
const T& ElementOf(const T* single, size_t) {
  return *single;
}
bool ElementOf(bool flag, size_t) { return flag; }

}  // namespace

void ListCall::Add(Role role, at::TensorList tensors) {
  if (first_.empty()) first_ = tensors;
  if (tensors.empty() || tensors.size() != first_.size()) {
    Decline(kLengthsDiffer);
  }
  in_place_ |= role.output >= 0;
  arguments_.emplace_back(role, tensors);
}

void ListCall::Add(Role role, at::ArrayRef<at::Scalar> numbers) {
  if (numbers.size() != first_.size()) Decline(kLengthsDiffer);
  arguments_.emplace_back(role, numbers);
}

void ListCall::Add(Role role, const at::Tensor& tensor) {
  if (role.kind != Role::kPackedNumbers) {
    if (tensor.dim() > 0) Decline("the tensor beside the list has dims");
    arguments_.emplace_back(role, &tensor);
  } else if (tensor.is_cpu() && tensor.dim() == 1 && tensor.is_contiguous()) {
    for (int64_t i = 0; i < tensor.numel(); ++i) {
      unpacked_.push_back(tensor[i].item());
    }
    Add(role, at::ArrayRef(unpacked_));
  } else {
    Decline("the numbers are not a dense vector on the CPU");
  }
}

bool ListCall::Decline(std::string reason) {
  if (decline_reason_.empty()) decline_reason_ = std::move(reason);
  return false;
}

bool ListCall::Succeeds(gemops_status status) {
  if (status == GEMOPS_OK) return true;
  ThrowUnlessPyTorchShouldTry(status);
  return Decline(gemops_last_error());
}

bool ListCall::AddToBatch(const Op& op, size_t index, gemops_batch* batch) {
  Call call(batch);
  for (const auto& argument : arguments_) {
    std::visit(
        [&](auto value) { call.Add(argument.first, ElementOf(value, index)); },
        argument.second);
  }
  if (!call.Run(op)) return Decline(call.decline_reason());
  if (!in_place_) results_.push_back(call.TakeResult(0));
  return true;
}

bool ListCall::Run(const Op& op) {
  if (!decline_reason_.empty()) return false;
  const at::Tensor& leader = first_.front();
  if (!leader.defined() || !(leader.is_cpu() || leader.is_cuda())) {
    return Decline("the first tensor is on no device of ours");
  }
  const c10::DeviceGuard guard(leader.device());
  const gemops_stream* stream = CurrentStream(leader.device());
  if (stream == nullptr) return Decline(WhyUnavailable(leader.device()));
  gemops_batch* created = nullptr;
  if (!Succeeds(gemops_batch_create(stream, &created))) return false;
  const std::unique_ptr<gemops_batch, void (*)(gemops_batch*)> batch(
      created, gemops_batch_destroy);
  if (!in_place_) results_.reserve(first_.size());
  for (size_t i = 0; i < first_.size(); ++i) {
    if (!AddToBatch(op, i, batch.get())) return false;
  }
  if (!Succeeds(gemops_batch_run(batch.get()))) return false;
  if (spares_cuda_versions_ && leader.is_cuda()) return true;
  // For lists, PyTorch leaves it to the kernel to bump the versions.
  for (size_t i = 0; in_place_ && i < first_.size(); ++i) {
    first_[i].unsafeGetTensorImpl()->bump_version();
  }
  return true;
}

}  // namespace gemops::adapter
