// The work of the select engine. Free of Abseil, for nvcc.

#ifndef GEMOPS_ENGINES_SELECT_WORK_H_
#define GEMOPS_ENGINES_SELECT_WORK_H_

#include <cstddef>
#include <cstdint>

#include "gemops/engines/dense_arrays.h"
#include "gemops/engines/select/ranking.h"

namespace gemops::select {

// Finds the first `k` elements of each row, in the order of `ranking`. A sort
// is the case where `k` is the length. The dtype is a float, or a signed int of
// at least 16 bits.
struct TopKWork : DenseArrays {
  Ranking ranking;
  int64_t rows;
  int64_t length;
  int64_t k;
};

// Calls `visit` with an unsigned int of the same size as `dtype`.
template <class Visitor>
decltype(auto) VisitBits(DType dtype, Visitor visit) {
  if (SizeOf(dtype) == 2) return visit(uint16_t{});
  return SizeOf(dtype) == 4 ? visit(uint32_t{}) : visit(uint64_t{});
}

}  // namespace gemops::select

#endif  // GEMOPS_ENGINES_SELECT_WORK_H_
