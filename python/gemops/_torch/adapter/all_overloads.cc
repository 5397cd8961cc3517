#include "all_overloads.h"

#include <algorithm>

// schemas.py writes this, and the parts that it names, from the op table and
// PyTorch's schemas.
#include "generated.inc"

namespace gemops::adapter {

using Part = std::vector<Overload*>();
Part GEMOPS_PARTS;

namespace {

// This is built while the library loads. If it were built on first use, a fork
// could leave the child with half of it.
const std::vector<Overload*>& overloads = *[] {
  auto* all = new std::vector<Overload*>;
  for (Part* part : {GEMOPS_PARTS}) {
    for (Overload* overload : part()) all->push_back(overload);
  }
  return all;
}();
const std::vector<Overload*>& own_overloads =
    *new std::vector<Overload*>{GEMOPS_OWN_OVERLOADS};

}  // namespace

const std::vector<Overload*>& Overloads() { return overloads; }

Overload* FindOverload(std::string_view name) {
  for (const auto* list : {&overloads, &own_overloads}) {
    const auto found = std::ranges::find(*list, name, &Overload::name);
    if (found != list->end()) return *found;
  }
  return nullptr;
}

}  // namespace gemops::adapter
