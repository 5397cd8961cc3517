// Calls into Python, in a way that is safe while the interpreter shuts down.
//
// Before Python 3.13.8, a daemon thread that asks for the GIL during shutdown
// is ended by pthread_exit(), which unwinds its stack like an exception. That
// would run our destructors without the GIL, and abort the process at the first
// noexcept function. So whatever may take the GIL, which any Python code may,
// goes through this file, and the thread sleeps instead, as in later Pythons.

#ifndef GEMOPS_PYTHON_GEMOPS_ARRAYS_EXTENSION_INTERPRETER_H_
#define GEMOPS_PYTHON_GEMOPS_ARRAYS_EXTENSION_INTERPRETER_H_

#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <unistd.h>

namespace gemops::native {

namespace nb = nanobind;

// Returns `body()`, or never returns if Python ends the thread inside it.
// `body` calls Python's C API directly, and has no object with a destructor.
template <class Body>
auto HangIfThreadEnds(Body body) {
  try {
    return body();
  } catch (abi::__forced_unwind&) {
    while (true) pause();
  }
}

// The same for a `body` that returns a new reference, or null with an exception
// set, which is then thrown.
template <class Body>
nb::object EnterPython(Body body) {
  PyObject* result = HangIfThreadEnds(body);
  if (result == nullptr) nb::raise_python_error();
  return nb::steal(result);
}

// `callable(*arguments)`, where each argument is a handle or an object.
template <class... Handles>
nb::object CallPython(nb::handle callable, const Handles&... arguments) {
  return EnterPython([&] {
    return PyObject_CallFunctionObjArgs(callable.ptr(), arguments.ptr()...,
                                        nullptr);
  });
}

// A function of a Python module, which is imported by the first call. Declare
// it `static constinit`: a thread that waited for a static's initializer would
// hold the GIL, which the import needs.
class PythonFunction {
 public:
  constexpr PythonFunction(const char* module, const char* name)
      : module_(module), name_(name) {}

  template <class... Handles>
  nb::object operator()(const Handles&... arguments) {
    if (function_ == nullptr) {
      const nb::object module =
          EnterPython([&] { return PyImport_ImportModule(module_); });
      function_ = nb::getattr(module, name_).release().ptr();
    }
    return CallPython(function_, arguments...);
  }

 private:
  const char* const module_;
  const char* const name_;
  PyObject* function_ = nullptr;  // Never freed.
};

// Lets go of the GIL for its lifetime.
class GilReleased {
 public:
  GilReleased() : thread_(PyEval_SaveThread()) {}
  GilReleased(const GilReleased&) = delete;
  ~GilReleased() {
    HangIfThreadEnds([&] { PyEval_RestoreThread(thread_); });
  }

 private:
  PyThreadState* const thread_;
};

// Holds the GIL for its lifetime, whether or not the thread had it before.
class GilHeld {
 public:
  GilHeld() : before_(HangIfThreadEnds(PyGILState_Ensure)) {}
  GilHeld(const GilHeld&) = delete;
  ~GilHeld() { PyGILState_Release(before_); }

 private:
  const PyGILState_STATE before_;
};

}  // namespace gemops::native

#endif  // GEMOPS_PYTHON_GEMOPS_ARRAYS_EXTENSION_INTERPRETER_H_
