#include "ops.h"

// schemas.py writes this, and the parts that it names, from the op table and
// PyTorch's schemas.
#include "overloads.inc"

namespace gemops::adapter {

using Part = std::vector<Overload*>();
Part GEMOPS_PARTS;

namespace {

// Made while the library loads: a fork could find a lazy one half made.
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
