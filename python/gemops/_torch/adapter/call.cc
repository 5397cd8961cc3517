#include "call.h"

#include <ATen/MemoryOverlap.h>
#include <ATen/native/Resize.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/from_blob.h>
#include <c10/core/DefaultDtype.h>
#include <c10/core/DeviceGuard.h>
#include <c10/util/accumulate.h>

#include <algorithm>
#include <limits>
#include <vector>

#include "errors.h"
#include "streams.h"
#include "tensors.h"
#include "threads.h"

namespace gemops::adapter {

// A stream would take longer than all the rest of a small call that falls back.
template <class... Parts>
void Call::Decline(const Parts&... reason) {
  if (declined()) return;
  const auto append = [&](const auto& part) {
    if constexpr (requires { decline_reason_.append(part); }) {
      decline_reason_.append(part);
    } else {
      decline_reason_.append(c10::str(part));
    }
  };
  decline_reason_.reserve(64);
  (append(reason), ...);
}

inline bool Call::Accept(at::ScalarType dtype) {
  if (ToDLDataType(dtype).lanes != 0) return true;
  Decline("dtype ", c10::toString(dtype), " is not supported");
  return false;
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
  return Accept(tensor.scalar_type());
}

inline void Call::SetNumber(Role role, at::ScalarType type, const void* data) {
  if (type == at::kDouble) {
    Add(role, *static_cast<const double*>(data));
  } else if (type == at::kBool) {
    Add(role, *static_cast<const bool*>(data));
  } else {
    Add(role, *static_cast<const int64_t*>(data));
  }
}

inline gemops_arg& Call::SetList(Role role, size_t count) {
  const auto describe = [](void* context, size_t index,
                           DLTensor* view) __attribute__((flatten)) {
    const List& list = *static_cast<List*>(context);
    const auto* tensor = list.call->input_tensors_[list.first + index];
    // Add() has made the checks that tensor->data() would repeat.
    Describe(tensor, tensor->unsafe_storage().data(), *view);
    const int64_t offset = tensor->storage_offset() * (view->dtype.bits / 8);
    view->data =
        tensor->is_empty() ? nullptr : static_cast<char*>(view->data) + offset;
  };
  Pointee& pointee = pointees_[role.parameter];
  pointee.list = {{describe, &pointee.list}, this, input_tensors_.size()};
  gemops_arg& arg = Set(role, GEMOPS_ARG_LAZY_TENSORS, count);
  arg.data = &pointee.list.source;
  return arg;
}

[[gnu::flatten]] void Call::Add(Role role, const at::Tensor& tensor) {
  if (!Accept(tensor)) return;
  if (role.output >= 0) destinations_.push_back(&tensor);
  if (role.parameter < 0) return;
  in_place_ |= role.output >= 0;
  const c10::TensorImpl* input = tensor.unsafeGetTensorImpl();
  const void* data =
      role.kind == Role::kUpdated ? tensor.mutable_data_ptr() : input->data();
  if (!input->is_wrapped_number()) {
    input_tensors_.push_back(input);
  } else if (!input->is_cpu()) {
    // PyTorch's own pow(number, tensor) passes such a one on.
    return Decline("a number has been moved to the GPU");
  } else if (role.kind != Role::kTensor) {
    return SetNumber(role, tensor.scalar_type(), data);
  }
  DLTensor& view = pointees_[role.parameter].tensor;
  Describe(input, data, view);
  Set(role, GEMOPS_ARG_TENSOR).data = &view;
}

[[gnu::flatten]] void Call::Add(Role role, const at::ITensorListRef& tensors) {
  SetList(role, tensors.size());
  input_tensors_.reserve(input_tensors_.size() + tensors.size());
  const auto add_each = [&](const auto& list) {
    for (const at::Tensor& input : list) {
      if (!Accept(input)) return;
      input_tensors_.push_back(input.unsafeGetTensorImpl());
      // This throws for a tensor without memory, which a callback must not do.
      role.output >= 0 ? input.mutable_data_ptr() : input.const_data_ptr();
    }
  };
  // The list's own iterator asks at each step which kind of list it is.
  tensors.isUnboxed() ? add_each(tensors.toUnboxed()) : add_each(tensors);
}

void Call::Add(Role role, const c10::List<std::optional<at::Tensor>>& indices) {
  if (declined()) return;
  for (const std::optional<at::Tensor> index : indices) {
    if (index.has_value() && index->defined() && index->dtype() == at::kBool) {
      masked_indices_ = indices;
      return;
    }
  }
  SetIndices(role, indices);
}

void Call::SetIndices(Role role,
                      const c10::List<std::optional<at::Tensor>>& indices) {
  const at::IntArrayRef sizes = input_tensors_.front()->sizes();
  int64_t& count = SetList(role, 0).integer;
  int64_t dim = 0;
  for (const std::optional<at::Tensor> index : indices) {
    const bool is_given = index.has_value() && index->defined();
    const bool is_mask = is_given && index->dtype() == at::kBool;
    const int64_t covered = is_mask ? index->dim() : 1;
    if (dim + covered > std::ssize(sizes)) {
      return Decline("there are more indices than dims");
    }
    if (is_mask) {
      if (covered == 0 || index->sizes() != sizes.slice(dim, covered)) {
        return Decline("a mask lacks the sizes of the dims that it indexes");
      }
      const at::Tensor coordinates = index->nonzero();
      for (int64_t i = 0; i < covered; ++i) {
        new_indices_.push_back(coordinates.select(1, i));
        if (!AddIndex(new_indices_.back(), dim + i, count)) return;
      }
    } else if (is_given && !AddIndex(*index, dim, count)) {
      return;
    }
    dim += covered;
  }
  ++role.parameter;
  Add(role, at::IntArrayRef(listed_.data(), count));
}

bool Call::AddIndex(const at::Tensor& index, int64_t dim, int64_t& count) {
  if (count == std::ssize(listed_)) Decline("there are too many indices");
  if (index.dtype() == at::kByte) Decline("an index is a mask of uint8");
  if (declined()) return false;
  const bool moves = !device_.is_cpu() && index.is_cpu();  // As in PyTorch.
  const at::Tensor& own =
      moves ? new_indices_.emplace_back(index.to(device_)) : index;
  if (!Accept(own)) return false;
  own.const_data_ptr();
  input_tensors_.push_back(own.unsafeGetTensorImpl());
  listed_[count++] = dim;
  return true;
}

const Op& Call::SetMasks(const Op& op) {
  // Both index and index_put have (input, indices, dims), and the second then
  // (source, accumulate).
  constexpr Role kIndices = {1, -1};
  const bool writes = op.parameter_count > 3;
  at::Tensor mask;
  int given = 0;
  for (const std::optional<at::Tensor> index : *masked_indices_) {
    if (!index.has_value() || !index->defined()) continue;
    mask = *index;
    ++given;
  }
  if (given == 1 && writes && args_[4].integer == 0 &&
      (args_[3].kind != GEMOPS_ARG_TENSOR ||
       c10::multiply_integers(SizesOf(pointees_[3].tensor)) == 1)) {
    // Unlike nonzero, that does not wait for a GPU.
    passes_on_ = true;
    Decline("PyTorch makes this a masked_fill_");
  } else if (masked_indices_->size() == 1 && !writes && destinations_.empty() &&
             mask.dim() > 0 &&
             mask.sizes() == input_tensors_.front()->sizes() &&
             mask.device() == device_) {
    static const Op kSelect = LoadOp("masked_select");
    Add(kIndices, mask);
    return kSelect;
  } else {
    SetIndices(kIndices, *masked_indices_);
  }
  return op;
}

void Call::Add(Role role, const at::Scalar& number) {
  if (number.isSymbolic()) [[unlikely]] {
    return Decline("a number is symbolic");
  }
  const at::ScalarType type = number.type();
  if (type == at::kBool) return Add(role, number.toBool());
  if (Accept(type)) SetNumber(role, type, number.data_ptr());
}

void Call::Add(Role role, at::ScalarType dtype) {
  Accept(dtype);
  Set(role, GEMOPS_ARG_DTYPE).data = &ToDLDataType(dtype);
  has_dtype_ = true;
}

void Call::Add(Role role, std::string_view word) {
  auto& copy = pointees_[role.parameter].word;
  if (word.size() >= sizeof(copy) || word.find('\0') != word.npos) {
    return Decline("no op takes the word ", word);
  }
  copy[word.copy(copy, word.size())] = '\0';
  Set(role, GEMOPS_ARG_WORD).data = copy;
}

bool Call::Run(const Op& row) {
  if (declined()) return false;
  const Op& op = masked_indices_.has_value() ? SetMasks(row) : row;
  if (op.objection != nullptr) [[unlikely]] {
    if (const char* reason = op.objection(op, args_)) Decline(reason);
  }
  if (declined()) return false;
  if (op.tests_bits && MissesDenormals()) {
    Decline("denormals are flushed to zero");
    return false;
  }
  strides_vary_by_version_ = op.strides_vary_by_version;
  family_ = op.family;
  if (!destinations_.empty() && ReadsNumberFromDestination()) {
    Decline("a 0-dim operand is an element of the destination");
    return false;
  }

  c10::OptionalDeviceGuard guard;
  const gemops_stream* stream = nullptr;  // A batch has its own.
  if (batch_ == nullptr) {
    if (!device_.is_cpu()) guard.reset_device(device_);
    stream = CurrentStream(device_);
    if (stream == nullptr) [[unlikely]] {
      Decline(WhyUnavailable(device_));
      return false;
    }
  }
  gemops_status status = Attempt(op, stream);
  if (IsOverlap(status) && !destinations_.empty() && batch_ == nullptr) {
    status = AttemptAroundOverlap(op, stream, status);
  }
  if (status == GEMOPS_OK) {
    FillDestinations();
    return true;
  }
  if (output_error_) std::rethrow_exception(output_error_);
  ThrowUnlessPyTorchShouldTry(status);
  Decline(gemops_last_error());
  return false;
}

// The elements share a storage, but autograd does not take them for views.
std::vector<at::Tensor> Call::TakeResults() {
  const at::Tensor all = TakeResult(0);
  std::vector<at::Tensor> each;
  each.reserve(all.numel());
  for (int64_t i = 0; i < all.numel(); ++i) {
    each.push_back(at::native::as_strided_tensorimpl(all, {}, {}, i));
  }
  return each;
}

[[gnu::always_inline]] inline gemops_status Call::Attempt(
    const Op& op, const gemops_stream* stream) {
  const auto provide = [](void* context, size_t index, DLTensor* view) -> int {
    Call& call = *static_cast<Call*>(context);
    try {
      return call.ProvideOutput(index, *view);
    } catch (...) {
      call.output_error_ = std::current_exception();
      return false;
    }
  };
  const gemops_output_provider provider = {provide, this};
  return batch_ == nullptr
             ? gemops_call_with_provider(op.function, stream, args_,
                                         op.parameter_count, &provider)
             : gemops_batch_add(batch_, op.function, args_, op.parameter_count,
                                &provider);
}

// Repeats a call that gemops refused for overlap, so that it gives the result
// of reading every input before the first write. Returns that `refusal` if
// PyTorch refuses the call too.
gemops_status Call::AttemptAroundOverlap(const Op& op,
                                         const gemops_stream* stream,
                                         gemops_status refusal) {
  for (const at::Tensor* destination : destinations_) {
    if (PyTorchRefusesOverlap(*destination)) return refusal;
  }
  // As in `x /= x[:, -1:]`, a broadcast input is less to copy than the result.
  std::vector<at::Tensor> copies;
  const DLDevice own = ToDLDevice(device_);
  for (size_t i = 0; i < op.parameter_count; ++i) {
    if (args_[i].kind != GEMOPS_ARG_TENSOR) continue;
    DLTensor& input = pointees_[i].tensor;
    if (family_ != Family::kPointwise ||
        input.device.device_type != own.device_type ||
        input.device.device_id != own.device_id ||
        c10::multiply_integers(SizesOf(input)) >= destinations_[0]->numel()) {
      continue;
    }
    const auto options = at::dtype(ToScalarType(input.dtype)).device(device_);
    copies.push_back(
        at::from_blob(input.data, SizesOf(input), StridesOf(input), options)
            .clone());
    DescribeMutable(copies.back(), input);
  }
  if (!copies.empty()) {
    const gemops_status status = Attempt(op, stream);
    if (!IsOverlap(status)) return status;
  }
  stages_results_ = true;
  return Attempt(op, stream);
}

// PyTorch's reductions do not check their inputs for overlap. Its other ops
// refuse only the overlap that at::get_overlap_status can prove.
bool Call::PyTorchRefusesOverlap(const at::Tensor& destination) const {
  if (at::has_internal_overlap(destination) == at::MemOverlap::Yes) return true;
  if (family_ == Family::kReduce) return false;
  return std::ranges::any_of(input_tensors_, [&](const auto& input) {
    const at::MemOverlapStatus status =
        at::get_overlap_status(destination.unsafeGetTensorImpl(), input);
    const bool may_be_it = family_ == Family::kIndex
                               ? in_place_ && &input == input_tensors_.data()
                               : family_ != Family::kShape || in_place_;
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

// Whether PyTorch would take the input's denormals for zeros, as it does on the
// CPU after torch.set_flush_denormal(True).
bool Call::MissesDenormals() const {
  volatile float denormal = std::numeric_limits<float>::denorm_min();
  return device_.is_cpu() && !input_tensors_.empty() &&
         c10::isFloatingType(input_tensors_[0]->dtype().toScalarType()) &&
         denormal == 0;
}

// Whether a gradient's strides differ from those of the op's input, which
// follows the incoming gradient, and do so only on dims of size 1.
bool Call::DiffersFromInputOnlyAtSize1(const DLTensor& result) const {
  const at::IntArrayRef own = StridesOf(result);
  const at::IntArrayRef input = input_tensors_[1]->strides();
  for (size_t dim = 0; dim < own.size(); ++dim) {
    if (own[dim] != input[dim] && SizesOf(result)[dim] > 1) return false;
  }
  return own != input;
}

bool Call::ProvideOutput(size_t index, DLTensor& view) {
  const at::IntArrayRef sizes = SizesOf(view);
  at::ScalarType dtype = ToScalarType(view.dtype);
  if (FollowsDefaultDType(dtype)) {
    Decline("the result has the default dtype, which is not float32");
    return false;
  }

  if (kMayHaveLostThreads && family_ == Family::kPointwise &&
      device_.is_cpu()) {
    NotePointwise(view);
  }

  if (OverflowsOtherwise(dtype)) {
    Decline("this PyTorch converts what float8_e4m3fn cannot hold to NaN");
    return false;
  }

  if (strides_vary_by_version_ && index == 0 &&
      DiffersFromInputOnlyAtSize1(view)) {
    Decline("PyTorch's versions differ on the stride of a dim of size 1");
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
      if ((is_input && family_ != Family::kReduce) ||
          PyTorchRefusesOverlap(destination)) {
        Decline("an output of the wrong sizes overlaps an input");
        return false;
      }
    }
    // Growing a storage moves it, from under any other argument in it.
    if (!stages_results_ && !SharesStorage(index)) {
      // The call may still fail, so the destination gets its new sizes later.
      results_[index] = destination.alias();
      results_[index].resize_(sizes).as_strided_(sizes, StridesOf(view));
      DescribeMutable(results_[index], view);
      return true;
    }
    dtype = destination.scalar_type();
    view.dtype = ToDLDataType(dtype);
  }

  results_[index] =
      Empty(sizes, view.strides, dtype, device_, makes_inner_tensors_);
  view.data = const_cast<void*>(results_[index].storage().data());
  return true;
}

// Whether the call converts to float8_e4m3fn, and this PyTorch overflows to NaN
// there where gemops saturates. A copy from that same dtype converts nothing.
bool Call::OverflowsOtherwise(at::ScalarType result) const {
  return result == at::kFloat8_e4m3fn && c10::Float8_e4m3fn(1e6F).isnan() &&
         (input_tensors_.size() < 2 || input_tensors_[1]->dtype() != result);
}

// Where no argument names a float type, gemops picks float32 and PyTorch picks
// torch.get_default_dtype().
[[gnu::always_inline]] inline bool Call::FollowsDefaultDType(
    at::ScalarType result) const {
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
