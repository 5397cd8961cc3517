#include "call.h"

#include <ATen/EmptyTensor.h>
#include <ATen/native/Resize.h>
#include <c10/core/DefaultDtype.h>
#include <c10/core/DeviceGuard.h>
#include <c10/util/accumulate.h>

#include <algorithm>

#include "streams.h"

namespace gemops::adapter {
namespace {

// In the order of gemops::DType.
constexpr std::array kDTypes = {
    at::kBool, at::kByte, at::kChar,     at::kShort, at::kInt,
    at::kLong, at::kHalf, at::kBFloat16, at::kFloat, at::kDouble,
};

constexpr auto kDTypeOfScalarType = [] {
  std::array<int8_t, static_cast<size_t>(at::ScalarType::NumOptions)> table;
  table.fill(kGemopsNoDType);
  for (size_t i = 0; i < kDTypes.size(); ++i) {
    table[static_cast<size_t>(kDTypes[i])] = static_cast<int8_t>(i);
  }
  return table;
}();

// Any other key, such as that of names or of a negative view, means that the
// bytes are not the whole tensor.
constexpr c10::DispatchKeySet kPlainKeys({
    c10::DispatchKey::CPU,
    c10::DispatchKey::CUDA,
    c10::DispatchKey::ADInplaceOrView,
    c10::DispatchKey::AutogradCPU,
    c10::DispatchKey::AutogradCUDA,
    c10::DispatchKey::AutocastCPU,
    c10::DispatchKey::AutocastCUDA,
});

[[gnu::always_inline]] inline GemopsView ViewOf(const at::Tensor& tensor,
                                                const void* data) {
  const at::IntArrayRef sizes = tensor.sizes();
  return {data,
          sizes.data(),
          tensor.strides().data(),
          sizes.size(),
          kDTypeOfScalarType[static_cast<size_t>(tensor.scalar_type())],
          ToGemops(tensor.device())};
}

// Given dense strides. PyTorch makes a row-major tensor faster without them.
at::TensorBase Empty(at::IntArrayRef sizes, const int64_t* strides,
                     at::ScalarType dtype, c10::Device device) {
  const c10::DispatchKeySet keys =
      device.is_cpu() ? c10::DispatchKeySet(c10::DispatchKey::CPU)
                      : c10::DispatchKeySet(c10::DispatchKey::CUDA);
  uint64_t dense = 1;
  for (size_t dim = sizes.size(); dim-- > 0; dense *= sizes[dim]) {
    if (std::cmp_not_equal(strides[dim], dense) || sizes[dim] == 0) {
      return at::detail::empty_strided_generic(
          sizes, {strides, sizes.size()}, AllocatorOf(device), keys, dtype);
    }
  }
  return at::detail::empty_generic(sizes, AllocatorOf(device), keys, dtype,
                                   std::nullopt);
}

}  // namespace

template <class... Parts>
void Call::Decline(const Parts&... reason) {
  if (!declined()) decline_reason_ = c10::str(reason...);
}

inline int32_t Call::Accept(at::ScalarType dtype) {
  const int32_t accepted = kDTypeOfScalarType[static_cast<size_t>(dtype)];
  if (accepted == kGemopsNoDType) Decline("dtype ", dtype, " is not supported");
  return accepted;
}

inline bool Call::Accept(const at::Tensor& tensor) {
  const c10::DispatchKeySet keys = tensor.key_set();
  if (keys.empty() || (keys | kPlainKeys) != kPlainKeys) {
    Decline("a tensor with ", keys, " is not supported");
    return false;
  }
  if (!tensor.is_cpu()) device_ = tensor.device();
  return Accept(tensor.scalar_type()) != kGemopsNoDType;
}

void Call::Add(const at::Tensor& input) {
  if (!Accept(input)) return;
  const c10::TensorImpl* tensor = input.unsafeGetTensorImpl();
  // Built in place: copying it would stall on the stores just made.
  inputs_.resize_for_overwrite(inputs_.size() + 1);
  inputs_.back() = ViewOf(input, tensor->data());
  if (tensor->is_wrapped_number()) {
    inputs_.back().device = kGemopsNumber;
  } else {
    input_tensors_.push_back(tensor);
  }
}

void Call::Add(const at::ITensorListRef& inputs) {
  // The list's own iterator asks at each step which kind of list it is.
  if (inputs.isUnboxed()) {
    for (const at::Tensor& input : inputs.toUnboxed()) Add(input);
  } else {
    for (const at::Tensor& input : inputs) Add(input);
  }
}

void Call::Add(const at::Scalar& number) {
  const at::ScalarType type = number.type();
  Number& stored = numbers_.at(number_count_++);
  if (type == at::kDouble) stored.real = number.toDouble();
  if (type == at::kLong) stored.integer = number.toLong();
  if (type == at::kBool) stored.boolean = number.toBool();
  inputs_.push_back(
      {.data = &stored, .dtype = Accept(type), .device = kGemopsNumber});
}

void Call::Add(at::Tensor& destination) {
  if (!Accept(destination)) return;
  destinations_.push_back(&destination);
  // An `out` comes after the inputs, so this is an in-place op's `self`.
  if (inputs_.empty()) Add(std::as_const(destination));
}

void Call::Add(at::IntArrayRef dims) {
  call_.dims = dims.data();
  call_.dim_count = dims.size();
  call_.has_dims = true;
}

void Call::Add(at::ScalarType dtype) { call_.dtype = Accept(dtype); }

void Call::Add(std::string_view rounding_mode) {
  if (rounding_mode == "trunc") {
    call_.rounding = kGemopsTrunc;
  } else if (rounding_mode == "floor") {
    call_.rounding = kGemopsFloor;
  } else {
    Decline("rounding mode '", rounding_mode, "' is unknown");
  }
}

bool Call::Run(const GemopsOp* op) {
  if (declined()) return false;
  call_.inputs = inputs_.data();
  call_.input_count = inputs_.size();
  call_.context = this;
  call_.provide_output = [](void* context, size_t index, GemopsView* view) {
    Call& call = *static_cast<Call*>(context);
    try {
      return call.ProvideOutput(index, *view);
    } catch (...) {
      call.output_error_ = std::current_exception();
      return false;
    }
  };

  c10::OptionalDeviceGuard guard;
  if (!device_.is_cpu()) guard.reset_device(device_);
  const GemopsOutcome outcome = GemopsRun(op, CurrentStream(device_), &call_);
  if (outcome == kGemopsDone) {
    FillResizedDestinations();
    return true;
  }
  if (output_error_) std::rethrow_exception(output_error_);
  TORCH_CHECK_WITH(OutOfMemoryError, outcome != kGemopsOutOfMemory,
                   "gemops: ", GemopsLastError());
  TORCH_CHECK(outcome == kGemopsDeclined, "gemops: ", GemopsLastError());
  Decline(GemopsLastError());
  return false;
}

bool Call::ProvideOutput(size_t index, GemopsView& view) {
  const at::IntArrayRef sizes(view.sizes, view.rank);
  at::ScalarType dtype = kDTypes[view.dtype];
  if (FollowsDefaultDType(dtype)) {
    Decline("the result has the default dtype, which is not float32");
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
    if (destination.sizes() == sizes) {
      view = ViewOf(destination, destination.mutable_data_ptr());
      return true;
    }
    // The call may still fail, so the destination is resized only afterwards.
    CheckResizable(destination,
                   c10::multiply_integers(sizes) * destination.itemsize());
    dtype = destination.scalar_type();
  }

  results_[index] = Empty(sizes, view.strides, dtype, device_);
  view.data = results_[index].storage().data();
  view.dtype = kDTypeOfScalarType[static_cast<size_t>(dtype)];
  return true;
}

// Where no argument names a float type, gemops picks float32 and PyTorch picks
// torch.get_default_dtype().
bool Call::FollowsDefaultDType(at::ScalarType result) const {
  return result == at::kFloat && call_.dtype == kGemopsNoDType &&
         c10::get_default_dtype_as_scalartype() != at::kFloat &&
         std::ranges::none_of(input_tensors_, [](const c10::TensorImpl* input) {
           return c10::isFloatingType(input->dtype().toScalarType());
         });
}

void Call::CheckResizable(const at::Tensor& destination, size_t bytes) const {
  const size_t begin = destination.storage_offset() * destination.itemsize();
  for (const c10::TensorImpl* input : input_tensors_) {
    TORCH_CHECK(input != destination.unsafeGetTensorImpl(),
                "gemops: output with shape ", destination.sizes(),
                " is also an input, and doesn't match the result's shape");
    if (bytes == 0 || input->is_empty() ||
        !input->storage().is_alias_of(destination.storage())) {
      continue;
    }
    const size_t input_begin = input->storage_offset() * input->itemsize();
    const size_t input_end = at::detail::computeStorageNbytes(
        input->sizes(), input->strides(), input->itemsize(),
        input->storage_offset());
    TORCH_CHECK(input_end <= begin || begin + bytes <= input_begin,
                "gemops: out, once resized, overlaps an input in memory");
  }
}

void Call::FillResizedDestinations() {
  for (size_t i = 0; i < destinations_.size(); ++i) {
    const at::Tensor& result = results_[i];
    if (!result.defined()) continue;
    at::native::resize_output(*destinations_[i], result.sizes());
    destinations_[i]->as_strided_(result.sizes(), result.strides());
    destinations_[i]->copy_(result);
  }
}

}  // namespace gemops::adapter
