// What DLPack leaves to each library of arrays.

#ifndef GEMOPS_PYTHON_NATIVE_LIBRARY_H_
#define GEMOPS_PYTHON_NATIVE_LIBRARY_H_

#include <nanobind/nanobind.h>

namespace gemops::native {

namespace nb = nanobind;

// The `Library` of arrays/_libraries.py. Its objects are never freed.
struct Library {
  nb::handle adopt;
  nb::handle stream;
  bool is_immutable;
  bool has_ml_floats;
};

// `array` may be null. The caller holds the interpreter's lock.
Library LibraryOf(nb::handle array);

}  // namespace gemops::native

#endif  // GEMOPS_PYTHON_NATIVE_LIBRARY_H_
