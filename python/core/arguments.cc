#include "python/core/arguments.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "gemops/pointwise/infer.h"

namespace gemops::python {

Device ToDevice(int32_t device) {
  return device < 0 ? Device::Cpu() : Device::Accelerator(device);
}

Arguments::Arguments(const Stream& stream, const GemopsCall& call,
                     GemopsFamily family)
    : stream_(stream), call_(call), family_(family) {
  for (const GemopsView& view : absl::Span(call.inputs, call.input_count)) {
    inputs_.emplace_back(view.data, static_cast<DType>(view.dtype),
                         DimSpan(view.sizes, view.rank),
                         DimSpan(view.strides, view.rank),
                         ToDevice(view.device));
  }
}

Operand Arguments::operand(size_t index) const {
  if (call_.inputs[index].device == kGemopsNumber) return number(index);
  return inputs_[index];
}

Scalar Arguments::number(size_t index) const {
  const View& view = inputs_[index];
  if (const auto* integer = view.data<int64_t>()) return *integer;
  if (const auto* real = view.data<double>()) return *real;
  return *view.data<bool>();
}

std::optional<int64_t> Arguments::dim() const {
  if (dims().empty()) return std::nullopt;
  return dims().front();
}

std::optional<DType> Arguments::dtype() const {
  if (call_.dtype == kGemopsNoDType) return std::nullopt;
  return static_cast<DType>(call_.dtype);
}

View Arguments::Listed(size_t index) const {
  GemopsView view;
  call_.describe_listed(call_.context, index, &view);
  return {view.data, static_cast<DType>(view.dtype),
          DimSpan(view.sizes, view.rank), DimSpan(view.strides, view.rank),
          ToDevice(view.device)};
}

absl::Status Arguments::Join(decltype(shape::Concatenate)* join) {
  const auto listed = [this](size_t index) { return Listed(index); };
  if (call_.list_size > ViewList::kShort) {
    return join(stream_, {call_.list_size, listed}, *dim(), out());
  }
  inputs_.reserve(call_.list_size);
  for (size_t i = 0; i < call_.list_size; ++i) inputs_.push_back(listed(i));
  return join(stream_, absl::MakeConstSpan(inputs_), *dim(), out());
}

TensorSpec Arguments::WithGpuStrides(const TensorSpec& spec) const {
  absl::InlinedVector<Operand, 2> operands;
  for (size_t i = 0; i < std::min<size_t>(inputs_.size(), 2); ++i) {
    operands.push_back(operand(i));
  }
  TensorSpec unconverted = {spec.dtype, {}, {}};
  pointwise::InferLayout(operands, std::nullopt, unconverted).IgnoreError();
  return unconverted;
}

absl::StatusOr<MutableView> Arguments::ProvideOutput(size_t index,
                                                     const TensorSpec& given) {
  const Device device = stream_.device();
  std::optional<TensorSpec> on_gpu;
  if (!device.is_cpu() && family_ == kGemopsPointwise &&
      !std::ranges::all_of(inputs_, [&](const View& input) {
        return input.is_row_major() || input.dtype() == given.dtype;
      })) {
    on_gpu = WithGpuStrides(given);
  }
  const TensorSpec& spec = on_gpu ? *on_gpu : given;
  GemopsView view = {.data = nullptr,
                     .sizes = spec.sizes.data(),
                     .strides = spec.strides.data(),
                     .rank = spec.sizes.size(),
                     .dtype = static_cast<int32_t>(spec.dtype),
                     .device = device.is_cpu() ? kGemopsCpu : device.index()};
  if (!call_.provide_output(call_.context, index, &view)) {
    return absl::CancelledError("the output was declined");
  }
  return absl::StatusOr<MutableView>(
      std::in_place, const_cast<void*>(view.data),
      static_cast<DType>(view.dtype), DimSpan(view.sizes, view.rank),
      DimSpan(view.strides, view.rank), ToDevice(view.device));
}

}  // namespace gemops::python
