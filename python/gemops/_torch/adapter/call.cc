#include "call.h"

#include <ATen/MemoryOverlap.h>
#include <ATen/native/Resize.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/from_blob.h>
#include <c10/core/DefaultDtype.h>
#include <c10/core/DeviceGuard.h>
#include <c10/util/accumulate.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "streams.h"
#include "tensors.h"

namespace gemops::adapter {

void ThrowIfFailed(GemopsOutcome outcome) {
  TORCH_CHECK_WITH(OutOfMemoryError, outcome != kGemopsOutOfMemory,
                   "gemops: ", GemopsLastError());
  TORCH_CHECK(outcome != kGemopsFailed, "gemops: ", GemopsLastError());
  if (outcome == kGemopsUnavailable) {
    TORCH_WARN_ONCE(
        "gemops leaves CUDA tensors to PyTorch: ", GemopsLastError(), ".");
  }
}

template <class... Parts>
void Call::Decline(const Parts&... reason) {
  if (!declined()) decline_reason_ = c10::str(reason...);
}

inline int32_t Call::Accept(at::ScalarType dtype) {
  const int32_t accepted = kDTypeOfScalarType[static_cast<size_t>(dtype)];
  if (accepted == kGemopsNoDType) Decline("dtype ", dtype, " is not supported");
  return accepted;
}

[[gnu::always_inline]] inline bool Call::Accept(const at::Tensor& tensor) {
  const c10::DispatchKeySet keys = tensor.key_set();
  if (!IsPlain(keys)) {
    Decline("a tensor with ", keys, " is not supported");
    return false;
  }
  if (keys.has_backend(c10::BackendComponent::CUDABit)) {
    device_ = tensor.device();
  } else {
    has_cpu_ = true;
  }
  return Accept(tensor.scalar_type()) != kGemopsNoDType;
}

void Call::Add(Role role, const at::Tensor& tensor) {
  if (!Accept(tensor)) return;
  if (role.output >= 0) destinations_.push_back(&tensor);
  if (role.parameter < 0) return;
  in_place_ |= role.output >= 0;
  const c10::TensorImpl* input = tensor.unsafeGetTensorImpl();
  GemopsView& view = SetOperand(role);
  Describe(input, role.is_updated ? tensor.mutable_data_ptr() : input->data(),
           view);
  if (input->is_wrapped_number()) {
    view.device = kGemopsNumber;
  } else {
    input_tensors_.push_back(input);
  }
}

void Call::Add(Role role, const at::ITensorListRef& tensors) {
  Set(role, GemopsArgument::kGemopsList, nullptr, tensors.size());
  input_tensors_.reserve(input_tensors_.size() + tensors.size());
  const auto add_each = [&](const auto& list) {
    for (const at::Tensor& input : list) {
      if (!Accept(input)) return;
      input_tensors_.push_back(input.unsafeGetTensorImpl());
      // Throws if it has no memory, which it must not do under libgemops.so.
      role.output >= 0 ? input.mutable_data_ptr() : input.const_data_ptr();
    }
  };
  // The list's own iterator asks at each step which kind of list it is.
  tensors.isUnboxed() ? add_each(tensors.toUnboxed()) : add_each(tensors);
}

void Call::Add(Role role, const c10::List<std::optional<at::Tensor>>& indices) {
  if (declined()) return;
  if (std::cmp_greater(indices.size(), input_tensors_.front()->dim())) {
    return Decline("there are more indices than dims");
  }
  Set(role, GemopsArgument::kGemopsList, nullptr, 0);
  size_t& count = call_.arguments[role.parameter].plain.count;
  for (size_t dim = 0; dim < indices.size(); ++dim) {
    std::optional<at::Tensor> index = indices.get(dim);
    if (!index.has_value() || !index->defined()) continue;
    if (count == listed_.size()) return Decline("there are too many indices");
    if (index->dtype() == at::kBool || index->dtype() == at::kByte) {
      return Decline("an index is a mask, of bool or uint8");
    }
    if (!device_.is_cpu() && index->is_cpu()) {  // PyTorch moves it too.
      index = moved_indices_.emplace_back(index->to(device_));
    }
    if (!Accept(*index)) return;
    index->const_data_ptr();
    input_tensors_.push_back(index->unsafeGetTensorImpl());
    listed_[count++] = static_cast<int64_t>(dim);
  }
  ++role.parameter;
  Add(role, at::IntArrayRef(listed_.data(), count));
}

void Call::Add(Role role, const at::Scalar& number) {
  const at::ScalarType type = number.type();
  Number& stored = numbers_[role.parameter];
  if (number.isSymbolic()) [[unlikely]] {
    return Decline("a number is symbolic");
  }
  if (type == at::kBool) {
    stored.boolean = number.toBool();
  } else {
    std::memcpy(&stored, number.data_ptr(), sizeof(stored));
  }
  SetOperand(role) = {
      .data = &stored, .dtype = Accept(type), .device = kGemopsNumber};
}

void Call::Add(Role role, at::ScalarType dtype) {
  Set(role, GemopsArgument::kGemopsDType, nullptr, Accept(dtype));
  has_dtype_ = true;
}

bool Call::Run(const GemopsOp* op) {
  if (declined()) return false;
  call_.context = this;
  call_.describe_listed = [](void* context, size_t index, GemopsView* view) {
    const auto* tensor = static_cast<Call*>(context)->input_tensors_[index];
    Describe(tensor, tensor->data(), *view);
  };
  call_.provide_output = [](void* context, size_t index, GemopsView* view) {
    Call& call = *static_cast<Call*>(context);
    try {
      return call.ProvideOutput(index, *view);
    } catch (...) {
      call.output_error_ = std::current_exception();
      return false;
    }
  };
  if (!destinations_.empty()) {
    family_ = GemopsFamilyOf(op);
    if (ReadsNumberFromDestination()) {
      Decline("a 0-dim operand is an element of the destination");
      return false;
    }
  }

  c10::OptionalDeviceGuard guard;
  if (!device_.is_cpu()) guard.reset_device(device_);
  GemopsOutcome outcome = Attempt(op);
  if (outcome == kGemopsOverlap && !destinations_.empty() && !call_.batch) {
    outcome = AttemptAroundOverlap(op);
  }
  if (outcome == kGemopsDone) {
    FillDestinations();
    return true;
  }
  if (output_error_) std::rethrow_exception(output_error_);
  ThrowIfFailed(outcome);
  Decline(GemopsLastError());
  return false;
}

// They share a storage, but autograd does not take them for views.
std::vector<at::Tensor> Call::TakeResults() {
  const at::Tensor all = TakeResult(0);
  std::vector<at::Tensor> each;
  each.reserve(all.numel());
  for (int64_t i = 0; i < all.numel(); ++i) {
    each.push_back(at::native::as_strided_tensorimpl(all, {}, {}, i));
  }
  return each;
}

inline GemopsOutcome Call::Attempt(const GemopsOp* op) {
  return GemopsRun(op, CurrentStream(device_), &call_);
}

// Gives the result of reading every input before the first write.
GemopsOutcome Call::AttemptAroundOverlap(const GemopsOp* op) {
  for (const at::Tensor* destination : destinations_) {
    if (PyTorchRefusesOverlap(*destination)) return kGemopsDeclined;
  }
  // As in `x /= x[:, -1:]`, a broadcast input is less to copy than the result.
  std::vector<at::Tensor> copies;
  for (GemopsArgument& argument : call_.arguments) {
    if (argument.kind != GemopsArgument::kGemopsOperand) continue;
    GemopsView& input = argument.view;
    const at::IntArrayRef sizes(input.sizes, input.rank);
    if (family_ != kGemopsPointwise || input.device != ToGemops(device_) ||
        c10::multiply_integers(sizes) >= destinations_[0]->numel()) {
      continue;
    }
    const auto options = at::dtype(kDTypes[input.dtype]).device(device_);
    copies.push_back(at::from_blob(const_cast<void*>(input.data), sizes,
                                   {input.strides, input.rank}, options)
                         .clone());
    DescribeMutable(copies.back(), input);
  }
  if (!copies.empty()) {
    const GemopsOutcome outcome = Attempt(op);
    if (outcome != kGemopsOverlap) return outcome;
  }
  stages_results_ = true;
  return Attempt(op);
}

// Its reductions check nothing, and its other ops only what is easy to see.
bool Call::PyTorchRefusesOverlap(const at::Tensor& destination) const {
  if (at::has_internal_overlap(destination) == at::MemOverlap::Yes) return true;
  if (family_ == kGemopsReduce) return false;
  return std::ranges::any_of(input_tensors_, [&](const auto& input) {
    const at::MemOverlapStatus status =
        at::get_overlap_status(destination.unsafeGetTensorImpl(), input);
    const bool may_be_it = family_ == kGemopsIndex
                               ? in_place_ && &input == input_tensors_.data()
                               : family_ != kGemopsShape || in_place_;
    return status == at::MemOverlapStatus::Partial ||
           (status == at::MemOverlapStatus::Full && !may_be_it);
  });
}

// The library reads a 0-dim tensor on the CPU before it writes, and so sees no
// overlap. PyTorch refuses that one in some ops, and allows it in others.
inline bool Call::ReadsNumberFromDestination() const {
  const at::Tensor& destination = *destinations_[0];
  return std::ranges::any_of(
             input_tensors_,
             [&](const c10::TensorImpl* input) {
               return input->dim() == 0 && input->is_cpu() &&
                      input != destination.unsafeGetTensorImpl() &&
                      input->storage().is_alias_of(destination.storage());
             }) &&
         PyTorchRefusesOverlap(destination);
}

bool Call::ProvideOutput(size_t index, GemopsView& view) {
  const at::IntArrayRef sizes(view.sizes, view.rank);
  at::ScalarType dtype = kDTypes[view.dtype];
  if (FollowsDefaultDType(dtype)) {
    Decline("the result has the default dtype, which is not float32");
    return false;
  }

  if (OverflowsOtherwise(dtype)) {
    Decline("this PyTorch converts what float8_e4m3fn cannot hold to NaN");
    return false;
  }

  if (!destinations_.empty()) {
    const at::Tensor& destination = *destinations_[index];
    if (destination.device() != device_ ||
        !c10::canCast(dtype, destination.scalar_type())) {
      Decline("a ", dtype, " result on ", device_, " cannot go into ",
              destination.toString());
      return false;
    }
    if (destination.sizes() == sizes && !stages_results_) {
      DescribeMutable(destination, view);
      return true;
    }
    if (destination.sizes() != sizes) {
      const bool is_input =
          std::ranges::count(input_tensors_, destination.unsafeGetTensorImpl());
      // With no input, as in arange, PyTorch may keep the destination's shape.
      if (input_tensors_.empty() && destination.numel() > 0) {
        Decline("an output that is not empty has the wrong sizes");
        return false;
      }
      if ((is_input && family_ != kGemopsReduce) ||
          PyTorchRefusesOverlap(destination)) {
        Decline("an output of the wrong sizes overlaps an input");
        return false;
      }
    }
    // Growing a storage moves it, from under any other argument in it.
    if (!stages_results_ && !SharesStorage(index)) {
      // The call may still fail, so the destination gets its new sizes later.
      results_[index] = destination.alias();
      results_[index].resize_(sizes).as_strided_(sizes,
                                                 {view.strides, view.rank});
      DescribeMutable(results_[index], view);
      return true;
    }
    dtype = destination.scalar_type();
  }

  results_[index] = Empty(sizes, view.strides, dtype, device_);
  view.data = results_[index].storage().data();
  view.dtype = kDTypeOfScalarType[static_cast<size_t>(dtype)];
  return true;
}

// Older releases do not saturate. Copying between such tensors converts
// nothing.
bool Call::OverflowsOtherwise(at::ScalarType result) const {
  return result == at::kFloat8_e4m3fn && c10::Float8_e4m3fn(1e6F).isnan() &&
         (input_tensors_.size() < 2 || input_tensors_[1]->dtype() != result);
}

// Where no argument names a float type, gemops picks float32 and PyTorch picks
// torch.get_default_dtype().
bool Call::FollowsDefaultDType(at::ScalarType result) const {
  return result == at::kFloat && !has_dtype_ &&
         c10::get_default_dtype_as_scalartype() != at::kFloat &&
         std::ranges::none_of(input_tensors_, [](const c10::TensorImpl* input) {
           return c10::isFloatingType(input->dtype().toScalarType());
         });
}

bool Call::SharesStorage(size_t destination) const {
  const c10::Storage& storage = destinations_[destination]->storage();
  return std::ranges::any_of(input_tensors_,
                             [&](const c10::TensorImpl* input) {
                               return input->storage().is_alias_of(storage);
                             }) ||
         std::ranges::count_if(destinations_, [&](const at::Tensor* other) {
           return other->storage().is_alias_of(storage);
         }) > 1;
}

void Call::FillDestinations() {
  for (size_t i = 0; i < destinations_.size(); ++i) {
    const at::Tensor& destination = *destinations_[i];
    const at::Tensor& result = results_[i];
    if (!result.defined()) continue;
    if (destination.sizes() != result.sizes()) {
      at::native::resize_output(destination, result.sizes());
      destination.as_strided_(result.sizes(), result.strides());
    }
    if (!result.is_alias_of(destination)) destination.copy_(result);
  }
}

}  // namespace gemops::adapter
