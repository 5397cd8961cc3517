#include "python/native/library.h"

#include <map>

namespace gemops::native {
namespace {

Library Find(nb::handle type) {
  const nb::object found =
      nb::module_::import_("gemops.arrays._libraries").attr("library_of")(type);
  return {nb::getattr(found, "adopt").release(),
          nb::getattr(found, "stream").release(),
          nb::cast<bool>(found.attr("is_immutable")),
          nb::cast<bool>(found.attr("has_ml_floats"))};
}

}  // namespace

Library LibraryOf(nb::handle array) {
  static auto& known = *new std::map<PyObject*, Library>;
  const nb::handle type = (array ? array : nb::handle(Py_None)).type();
  if (const auto found = known.find(type.ptr()); found != known.end()) {
    return found->second;
  }
  // The type is kept, lest another take its address.
  return known.emplace(type.inc_ref().ptr(), Find(type)).first->second;
}

}  // namespace gemops::native
