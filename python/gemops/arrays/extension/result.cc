#include "python/gemops/arrays/extension/result.h"

#include <nanobind/ndarray.h>

#include <bit>
#include <cstddef>

#include "python/gemops/arrays/extension/errors.h"
#include "python/gemops/arrays/extension/interpreter.h"
#include "python/gemops/arrays/extension/stream.h"

namespace gemops::native {
namespace {

// An object with __dlpack__, which holds `owner` while the memory is in use.
nb::object DLPackObject(const DLTensor& tensor, nb::handle owner) {
  return nb::cast(nb::ndarray<nb::array_api>(
      tensor.data, tensor.ndim, reinterpret_cast<const size_t*>(tensor.shape),
      owner, tensor.strides, std::bit_cast<nb::dlpack::dtype>(tensor.dtype),
      tensor.device.device_type, tensor.device.device_id));
}

}  // namespace

nb::object Result::Wrap(NewTensor tensor, nb::object stream) {
  if (tensor == nullptr) return nb::none();
  return nb::cast(Result(std::move(tensor), std::move(stream)));
}

std::string Result::dtype() const {
  const DLDataType type = tensor_->dl_tensor.dtype;
  switch (type.code) {
    case kDLBool:
      return "bool";
    case kDLInt:
      return "int" + std::to_string(type.bits);
    case kDLUInt:
      return "uint" + std::to_string(type.bits);
    case kDLFloat:
      return "float" + std::to_string(type.bits);
    case kDLBfloat:
      return "bfloat16";
    case kDLFloat8_e4m3fn:
      return "float8_e4m3fn";
    case kDLFloat8_e5m2:
      return "float8_e5m2";
    default:
      Raise(PyExc_NotImplementedError, "the result's dtype has no name");
  }
}

std::vector<int64_t> Result::shape() const {
  const DLTensor& tensor = tensor_->dl_tensor;
  return {tensor.shape, tensor.shape + tensor.ndim};
}

std::vector<int64_t> Result::strides() const {
  const DLTensor& tensor = tensor_->dl_tensor;
  return {tensor.strides, tensor.strides + tensor.ndim};
}

nb::object Result::block() const {
  return LentBlockAt(tensor_->dl_tensor.data);
}

nb::object Result::Share(nb::handle owner) const {
  return DLPackObject(tensor_->dl_tensor, owner);
}

nb::object AdoptOnCpu(NewTensor tensor, const Library& library) {
  if (tensor == nullptr) return nb::none();
  if (!library.is_numpy) {
    const nb::object result = Result::Wrap(std::move(tensor), nb::none());
    return CallPython(library.adopt, result, /*owner=*/result);
  }
  // NumPy's results take this shorter way, which runs no Python code.
  const DLTensor& view = tensor->dl_tensor;
  if (view.dtype.code > kDLFloat && view.dtype.code != kDLBool) {
    Raise(PyExc_NotImplementedError, "NumPy has no dtype for this result");
  }
  const nb::capsule owner(tensor.release(), [](void* owned) noexcept {
    TensorDeleter()(static_cast<DLManagedTensorVersioned*>(owned));
  });
  static constinit PythonFunction asarray("numpy", "asarray");
  return asarray(DLPackObject(view, owner));
}

}  // namespace gemops::native
