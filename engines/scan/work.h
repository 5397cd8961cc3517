// The work of the scan engine. Free of Abseil, for nvcc.

#ifndef GEMOPS_ENGINES_SCAN_WORK_H_
#define GEMOPS_ENGINES_SCAN_WORK_H_

#include <cstddef>
#include <cstdint>

#include "gemops/engines/dense_arrays.h"
#include "gemops/engines/scan/scanners.h"

namespace gemops::scan {

// An inclusive scan along the middle dim of [outer, length, inner]. The dtype
// is a float, int32 or int64. The values may overwrite the input.
struct Scan : DenseArrays {
  Scanner scanner;
  int64_t outer;
  int64_t length;
  int64_t inner;
};

}  // namespace gemops::scan

#endif  // GEMOPS_ENGINES_SCAN_WORK_H_
