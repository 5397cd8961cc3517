#include "ops.h"

// _overloads.py writes this from the op table and PyTorch's schemas. It
// includes the overloads' headers, and defines GEMOPS_OVERLOADS.
#include "overloads.inc"

namespace gemops::adapter {
namespace {

// Made while the library loads: a fork could find a lazy one half made.
const std::vector<Overload*>& overloads =
    *new std::vector<Overload*>{GEMOPS_OVERLOADS};

}  // namespace

const std::vector<Overload*>& Overloads() { return overloads; }

}  // namespace gemops::adapter
