// The arguments and results of a function's steps. Each type is a template over
// its integers: SymInt in a graph, and int64_t for one call.

#ifndef GEMOPS_FUSE_GRAPH_VALUE_H_
#define GEMOPS_FUSE_GRAPH_VALUE_H_

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "absl/types/span.h"
#include "gemops/fuse/graph/symbolic.h"
#include "gemops/ops/scalar.h"
#include "gemops/ops/tensor.h"

namespace gemops::fuse {

// Every buffer starts at a multiple of this many bytes. An input that does not
// is taken to start that much further into its buffer.
inline constexpr int64_t kAlignment = 16;

inline int64_t MisalignmentOf(const View& view) {
  return reinterpret_cast<intptr_t>(view.data()) % kAlignment;
}

// A graph has fewer nodes than this, and each spans fewer bytes.
inline constexpr int kMaxNodes = (1 << 20) - 1;
inline constexpr int64_t kMaxBytes = (int64_t{1} << 40) - kAlignment;

// The node of a tensor that is only a layout so far.
inline constexpr int kNoNode = -1;

// A view of one node's result.
template <class Int>
struct BasicTensorRef {
  int rank() const { return static_cast<int>(sizes.size()); }

  int node = kNoNode;
  Int offset = 0;  // In bytes.
  DType dtype = DType::kBool;
  DimsOf<Int> sizes = {};
  DimsOf<Int> strides = {};  // In elements.
};

template <class Int>
struct BasicNumber {
  DType dtype;
  Int bits;  // Those of a `dtype`, in the lowest bytes.
};

// Nothing stands for an argument that is left at its default.
template <class Int>
struct BasicValue
    : std::variant<std::monostate, BasicTensorRef<Int>, BasicNumber<Int>, DType,
                   std::string, std::vector<BasicValue<Int>>> {
  using List = std::vector<BasicValue>;
  using BasicValue::variant::variant;

  // Each is null if the value is of another type.
  const BasicTensorRef<Int>* tensor() const {
    return std::get_if<BasicTensorRef<Int>>(this);
  }
  const BasicNumber<Int>* number() const {
    return std::get_if<BasicNumber<Int>>(this);
  }
  const DType* dtype() const { return std::get_if<DType>(this); }
  const std::string* word() const { return std::get_if<std::string>(this); }
  const List* list() const { return std::get_if<List>(this); }

  bool is_given() const { return this->index() != 0; }
};

using TensorRef = BasicTensorRef<int64_t>;
using Number = BasicNumber<int64_t>;
using Value = BasicValue<int64_t>;
using SymTensor = BasicTensorRef<SymInt>;
using SymNumber = BasicNumber<SymInt>;
using SymValue = BasicValue<SymInt>;

// What a symbolic value is in one call.
TensorRef Evaluate(const SymTensor& tensor, const Bindings& bindings);
Value Evaluate(const SymValue& value, const Bindings& bindings);
Value::List Evaluate(const SymValue::List& values, const Bindings& bindings);

Number NumberAt(const void* data, DType dtype);
inline Number NumberOf(const Scalar& scalar) {
  return NumberAt(scalar.data(), scalar.dtype());
}
SymNumber Constant(const Scalar& scalar);
inline SymNumber Integer(const SymInt& value) { return {DType::kInt64, value}; }

// A bool, int64 or float64 that has the number's exact value.
Scalar ScalarOf(const Number& number);

// A tensor that has no node yet.
TensorRef LayoutOf(const TensorSpec& spec);
TensorSpec SpecOf(const TensorRef& tensor);

// Ops and View's methods want an address, but a graph's tensors have no memory.
// So for the length of one inference a tensor gets a placeholder: an address
// that is never read, from which TensorAt() can tell what a view of it shows.
View Placeholder(const TensorRef& tensor, Device device = Device::Cpu());
TensorRef TensorAt(const View& placeholder);

// The same for one address, which may be null.
struct Place {
  int node = kNoNode;
  int64_t offset = 0;
};
Place PlaceOf(const void* placeholder);

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_GRAPH_VALUE_H_
