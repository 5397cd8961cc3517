#include "python/core/arguments.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/status/status.h"

namespace gemops::python {

Device ToDevice(int32_t device) {
  return device < 0 ? Device::Cpu() : Device::Accelerator(device);
}

Arguments::Arguments(const Stream& stream, const GemopsCall& call)
    : stream_(stream), call_(call) {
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

absl::StatusOr<MutableView> Arguments::ProvideOutput(size_t index,
                                                     const TensorSpec& spec) {
  const Device device = stream_.device();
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
