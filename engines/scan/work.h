// The work of this family's engines, on dense memory. Free of Abseil, for nvcc.

#ifndef GEMOPS_ENGINES_SCAN_WORK_H_
#define GEMOPS_ENGINES_SCAN_WORK_H_

#include <cstddef>
#include <cstdint>

#include "gemops/engines/scan/ranking.h"
#include "gemops/engines/scan/scanners.h"

namespace gemops::scan {

// Each is row-major, and has elements.
struct Arrays {
  DType dtype;
  const std::byte* in;
  std::byte* values;  // Null if a sort wants none.
  int64_t* indices;   // Null if a scan finds none.
};

// Along the middle dim of [outer, length, inner], of floats, int32 or int64.
// The values may be the input.
struct Scan : Arrays {
  Scanner scanner;
  int64_t outer;
  int64_t length;
  int64_t inner;
};

// The first `k` in order of each row, of floats or of signed ints of at least
// 16 bits.
struct Selection : Arrays {
  Ranking ranking;
  int64_t rows;
  int64_t length;
  int64_t k;
};

// Calls `visit` with the unsigned int of such a dtype's size.
template <class Visitor>
decltype(auto) VisitBits(DType dtype, Visitor visit) {
  if (SizeOf(dtype) == 2) return visit(uint16_t{});
  return SizeOf(dtype) == 4 ? visit(uint32_t{}) : visit(uint64_t{});
}

}  // namespace gemops::scan

#endif  // GEMOPS_ENGINES_SCAN_WORK_H_
