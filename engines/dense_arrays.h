// The operands of the scan and select engines. Free of Abseil, for nvcc.

#ifndef GEMOPS_ENGINES_DENSE_ARRAYS_H_
#define GEMOPS_ENGINES_DENSE_ARRAYS_H_

#include <cstddef>
#include <cstdint>

#include "gemops/device/dtype.h"

namespace gemops {

// Each array is row-major, and has at least one element.
struct DenseArrays {
  DType dtype;
  const std::byte* in;
  std::byte* values;  // Null if a sort returns only indices.
  int64_t* indices;   // Null if a scan does not return indices.
};

}  // namespace gemops

#endif  // GEMOPS_ENGINES_DENSE_ARRAYS_H_
