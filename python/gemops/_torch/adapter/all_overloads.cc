#include "all_overloads.h"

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

}  // namespace

const std::vector<Overload*>& Overloads() { return overloads; }

}  // namespace gemops::adapter
