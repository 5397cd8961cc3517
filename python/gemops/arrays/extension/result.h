// A call's new tensors, on their way to becoming arrays of some library.

#ifndef GEMOPS_PYTHON_GEMOPS_ARRAYS_EXTENSION_RESULT_H_
#define GEMOPS_PYTHON_GEMOPS_ARRAYS_EXTENSION_RESULT_H_

#include <nanobind/nanobind.h>

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "gemops/c_api.h"
#include "python/gemops/arrays/extension/library.h"

namespace gemops::native {

namespace nb = nanobind;

struct TensorDeleter {
  void operator()(DLManagedTensorVersioned* tensor) const {
    tensor->deleter(tensor);
  }
};
// Null for a result that was not asked for.
using NewTensor = std::unique_ptr<DLManagedTensorVersioned, TensorDeleter>;

// Owns a new tensor. python/_gemops_native.pyi describes the methods.
class Result {
 public:
  // A Python `Result` that also keeps `stream` alive; None for a null `tensor`.
  static nb::object Wrap(NewTensor tensor, nb::object stream);

  std::string dtype() const;
  std::vector<int64_t> shape() const;
  std::vector<int64_t> strides() const;
  nb::object block() const;
  nb::object Share(nb::handle owner) const;

 private:
  Result(NewTensor tensor, nb::object stream)
      : stream_(std::move(stream)), tensor_(std::move(tensor)) {}

  nb::object stream_;  // It must outlive `tensor_`.
  NewTensor tensor_;
};

// An array of `library` that owns `tensor`; None for a null `tensor`.
nb::object AdoptOnCpu(NewTensor tensor, const Library& library);

}  // namespace gemops::native

#endif  // GEMOPS_PYTHON_GEMOPS_ARRAYS_EXTENSION_RESULT_H_
