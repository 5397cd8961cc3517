#include "python/gemops/arrays/extension/library.h"

#include <map>

#include "python/gemops/arrays/extension/interpreter.h"

namespace gemops::native {
namespace {

Library Find(nb::handle type) {
  static constinit PythonFunction library_of("gemops.arrays._libraries",
                                             "library_of");
  const nb::handle found = library_of(type).release();
  return {.object = found,
          .to_capsule = nb::getattr(found, "to_capsule").release(),
          .to_number = nb::getattr(found, "to_number").release(),
          .adopt = nb::getattr(found, "adopt").release(),
          .is_numpy = nb::cast<bool>(found.attr("is_numpy")),
          .is_plain_numpy = nb::cast<bool>(found.attr("is_plain_numpy")),
          .is_scalar = nb::cast<bool>(found.attr("is_scalar")),
          .gives_way = nb::cast<bool>(found.attr("gives_way"))};
}

}  // namespace

const Library& LibraryOf(nb::handle value) {
  static auto& known = *new std::map<PyObject*, Library>;
  const nb::handle type = value.type();
  if (const auto found = known.find(type.ptr()); found != known.end()) {
    return found->second;
  }
  const Library library = Find(type);
  // The type is kept, so that no other takes its address.
  return known.emplace(type.inc_ref().ptr(), library).first->second;
}

}  // namespace gemops::native
