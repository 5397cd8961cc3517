// What DLPack leaves to each library of arrays.

#ifndef GEMOPS_PYTHON_GEMOPS_ARRAYS_EXTENSION_LIBRARY_H_
#define GEMOPS_PYTHON_GEMOPS_ARRAYS_EXTENSION_LIBRARY_H_

#include <nanobind/nanobind.h>

namespace gemops::native {

namespace nb = nanobind;

// A `Library` of arrays/_libraries.py, which describes these attributes. Its
// objects are never freed.
struct Library {
  nb::handle object;
  nb::handle to_capsule;
  nb::handle to_number;
  nb::handle adopt;
  bool is_numpy;
  bool is_plain_numpy;
  bool is_scalar;
  bool gives_way;
};

// The library of `value`, which may be any object. The result stays valid. The
// caller holds the GIL.
const Library& LibraryOf(nb::handle value);

}  // namespace gemops::native

#endif  // GEMOPS_PYTHON_GEMOPS_ARRAYS_EXTENSION_LIBRARY_H_
