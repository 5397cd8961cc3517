// Stands in for a kernel's CUDA code in every other build; see ops/kernel.bzl.

#include "gemops/ops/kernel.h"

namespace gemops::compiled {

const Compiled* GEMOPS_ENTRY() { return nullptr; }

}  // namespace gemops::compiled
