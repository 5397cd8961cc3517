#include "gemops/fuse/graph/value.h"

#include <cstdint>
#include <cstring>

#include "gemops/ops/cpu/tile.h"

namespace gemops::fuse {
namespace {

// Placeholders lie above all memory. Each node has a range of addresses, and
// its buffer starts in the middle, since strides may be negative.
constexpr int64_t kFirstPlaceholder = int64_t{1} << 62;
constexpr int64_t kRangeBytes = 2 * (kMaxBytes + kAlignment);

int64_t AddressOf(int node) {
  return kFirstPlaceholder + (node - kNoNode) * kRangeBytes + kRangeBytes / 2;
}

template <class T>
T As(const Number& number) {
  T value;
  cpu::Cast(&number.bits, number.dtype, &value, DTypeOf<T>(), 1);
  return value;
}

}  // namespace

TensorRef Evaluate(const SymTensor& tensor, const Bindings& bindings) {
  return {tensor.node, bindings(tensor.offset), tensor.dtype,
          bindings(tensor.sizes), bindings(tensor.strides)};
}

Value Evaluate(const SymValue& value, const Bindings& bindings) {
  if (const SymTensor* tensor = value.tensor()) {
    return Evaluate(*tensor, bindings);
  }
  if (const SymNumber* number = value.number()) {
    return Number{number->dtype, bindings(number->bits)};
  }
  if (value.list()) return Evaluate(*value.list(), bindings);
  if (value.dtype()) return *value.dtype();
  return value.word() ? Value(*value.word()) : Value();
}

Value::List Evaluate(const SymValue::List& values, const Bindings& bindings) {
  Value::List evaluated;
  evaluated.reserve(values.size());
  for (const SymValue& each : values) {
    evaluated.push_back(Evaluate(each, bindings));
  }
  return evaluated;
}

Number NumberAt(const void* data, DType dtype) {
  Number number = {dtype, 0};
  std::memcpy(&number.bits, data, SizeOf(dtype));
  return number;
}

SymNumber Constant(const Scalar& scalar) {
  return {scalar.dtype(), NumberOf(scalar).bits};
}

Scalar ScalarOf(const Number& number) {
  if (number.dtype == DType::kBool) return number.bits != 0;
  if (IsFloating(number.dtype)) return As<double>(number);
  return As<int64_t>(number);
}

TensorRef LayoutOf(const TensorSpec& spec) {
  return {.dtype = spec.dtype, .sizes = spec.sizes, .strides = spec.strides};
}

TensorSpec SpecOf(const TensorRef& tensor) {
  return {tensor.dtype, tensor.sizes, tensor.strides};
}

View Placeholder(const TensorRef& tensor, Device device) {
  return {reinterpret_cast<const void*>(AddressOf(tensor.node) + tensor.offset),
          tensor.dtype, tensor.sizes, tensor.strides, device};
}

Place PlaceOf(const void* placeholder) {
  if (placeholder == nullptr) return {};
  const auto address = reinterpret_cast<int64_t>(placeholder);
  const int node =
      kNoNode + static_cast<int>((address - kFirstPlaceholder) / kRangeBytes);
  return {node, address - AddressOf(node)};
}

TensorRef TensorAt(const View& placeholder) {
  const auto [node, offset] = PlaceOf(placeholder.data());
  const DimSpan sizes = placeholder.sizes();
  const DimSpan strides = placeholder.strides();
  return {node, offset, placeholder.dtype(), Dims(sizes.begin(), sizes.end()),
          Dims(strides.begin(), strides.end())};
}

}  // namespace gemops::fuse
