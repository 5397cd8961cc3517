// Python's objects, as the arguments of the C API.

#ifndef GEMOPS_PYTHON_GEMOPS_ARRAYS_EXTENSION_ARGUMENTS_H_
#define GEMOPS_PYTHON_GEMOPS_ARRAYS_EXTENSION_ARGUMENTS_H_

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <cstddef>
#include <cstdint>
#include <forward_list>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "gemops/c_api.h"
#include "python/gemops/arrays/extension/library.h"

namespace gemops::native {

namespace nb = nanobind;

// A vector whose inline storage spares most calls any allocation.
template <class T>
using Few = absl::InlinedVector<T, 8>;

struct Parameter {
  // An operand is an array or a number.
  enum Type : uint8_t { kArray, kOperand, kArrays, kNumber, kInts, kWord };

  std::string name;
  Type type;
  bool is_written;
};

// The arguments of one call. It keeps alive all that they point to.
class Arguments {
 public:
  explicit Arguments(size_t count) { tensors_.reserve(count); }

  // Call it at most `count` times. `value` may be null.
  void Add(const Parameter& parameter, nb::handle value);
  void AddOutput(nb::handle value);

  const Few<gemops_arg>& args() const { return args_; }
  const Few<DLTensor>& outputs() const { return outputs_; }
  // The library and the device of the results: those of the first array on a
  // GPU, or else of the first array.
  const Library& library() const {
    return library_ != nullptr ? *library_ : LibraryOf(Py_None);
  }
  DLDevice device() const { return device_; }
  // Each array that is on a GPU, in a pair after its Python `Library`.
  const std::vector<nb::object>& gpu_arrays() const { return gpu_arrays_; }

 private:
  gemops_arg Convert(const Parameter& parameter, nb::handle value);
  DLTensor Import(const Parameter& parameter, nb::handle value);

  Few<gemops_arg> args_;
  Few<DLTensor> outputs_;
  const Library* library_ = nullptr;
  DLDevice device_ = {kDLCPU, 0};
  std::vector<nb::object> gpu_arrays_;
  Few<nb::ndarray<nb::ro>> arrays_;
  Few<DLTensor> tensors_;  // Never moves.
  std::forward_list<std::vector<DLTensor>> tensor_lists_;
  std::forward_list<std::vector<int64_t>> int_lists_;
  std::forward_list<std::string> words_;
};

inline bool IsSequence(nb::handle value) {
  return nb::isinstance<nb::tuple>(value) || nb::isinstance<nb::list>(value);
}

// Whether `value` is a bool, an int, a float or one of NumPy's scalars.
bool IsNumber(nb::handle value);

}  // namespace gemops::native

#endif  // GEMOPS_PYTHON_GEMOPS_ARRAYS_EXTENSION_ARGUMENTS_H_
