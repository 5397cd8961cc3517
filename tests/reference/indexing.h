// Plain row-major walks over a shape.

#ifndef GEMOPS_TESTS_REFERENCE_INDEXING_H_
#define GEMOPS_TESTS_REFERENCE_INDEXING_H_

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "gemops/ops/view.h"

namespace gemops::reference {

inline int64_t CountOf(DimSpan sizes) {
  int64_t count = 1;
  for (const int64_t size : sizes) count *= size;
  return count;
}

inline int64_t OffsetOf(DimSpan index, DimSpan strides) {
  int64_t offset = 0;
  for (size_t d = 0; d < index.size(); ++d) offset += index[d] * strides[d];
  return offset;
}

// The index of the element that is `position`-th in row-major order.
inline Dims IndexAt(int64_t position, DimSpan sizes) {
  Dims index(sizes.size());
  for (size_t d = sizes.size(); d-- > 0; position /= sizes[d]) {
    index[d] = position % sizes[d];
  }
  return index;
}

// Steps `index` to the next element in row-major order.
inline void Advance(Dims& index, DimSpan sizes) {
  for (size_t d = sizes.size(); d-- > 0 && ++index[d] == sizes[d];) {
    index[d] = 0;
  }
}

// Calls `visit(offset)` for each element, in row-major order.
template <class Visitor>
void ForEachOffset(DimSpan sizes, DimSpan strides, int64_t first,
                   const Visitor& visit) {
  if (sizes.empty()) return visit(first);
  for (int64_t i = 0; i < sizes[0]; ++i) {
    const int64_t offset = first + i * strides[0];
    if (sizes.size() == 1) {
      visit(offset);
    } else {
      ForEachOffset(sizes.subspan(1), strides.subspan(1), offset, visit);
    }
  }
}

// Such as "[2, 3]".
inline std::string Format(DimSpan dims) {
  return absl::StrCat("[", absl::StrJoin(dims, ", "), "]");
}

}  // namespace gemops::reference

#endif  // GEMOPS_TESTS_REFERENCE_INDEXING_H_
