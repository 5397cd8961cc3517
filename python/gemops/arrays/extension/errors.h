// The C API's failures, as Python's exceptions.

#ifndef GEMOPS_PYTHON_GEMOPS_ARRAYS_EXTENSION_ERRORS_H_
#define GEMOPS_PYTHON_GEMOPS_ARRAYS_EXTENSION_ERRORS_H_

#include <nanobind/nanobind.h>

#include "gemops/c_api.h"

namespace gemops::native {

inline PyObject* ExceptionFor(gemops_status status) {
  switch (status) {
    case GEMOPS_INVALID_ARGUMENT:
      return PyExc_ValueError;
    case GEMOPS_OUT_OF_RANGE:
      return PyExc_IndexError;
    case GEMOPS_OUT_OF_MEMORY:
      return PyExc_MemoryError;
    case GEMOPS_UNIMPLEMENTED:
      return PyExc_NotImplementedError;
    default:
      return PyExc_RuntimeError;
  }
}

[[noreturn]] inline void Raise(PyObject* exception, const char* message) {
  PyErr_Format(exception, "%s", message);
  nanobind::raise_python_error();
}

// `status` is that of this thread's latest call of the C API.
inline void RaiseUnlessOk(gemops_status status) {
  if (status != GEMOPS_OK) Raise(ExceptionFor(status), gemops_last_error());
}

}  // namespace gemops::native

#endif  // GEMOPS_PYTHON_GEMOPS_ARRAYS_EXTENSION_ERRORS_H_
