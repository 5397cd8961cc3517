// The reference for the ops that take indices. One that is out of range reads 0
// and writes nothing, as on an accelerator.

#ifndef GEMOPS_TESTS_REFERENCE_LOOKUP_H_
#define GEMOPS_TESTS_REFERENCE_LOOKUP_H_

#include <cstdint>
#include <functional>
#include <optional>

#include "gemops/index/combine.h"
#include "tests/reference/reference.h"

namespace gemops::reference {

// The place in a table that each element of a result, or of a source, stands
// for.
struct Picks {
  static Picks Rows(DimSpan table, const View& indices);
  static Picks Slices(DimSpan table, int64_t dim, const View& index,
                      bool wraps = false);
  static Picks Elements(int64_t dim, const View& index);
  static Picks ByMany(DimSpan table, absl::Span<const View> indices,
                      DimSpan dims);

  Dims sizes;
  std::function<Dims(DimSpan index)> place;
};

Expected Picked(const View& table, const Picks& picks);

// Writes meet in row-major order.
Expected Written(const View& table, const Picks& picks, const Operand& source,
                 Combine combine, bool includes_self = true, Number scale = 1);

Expected EmbeddingBackward(const View& grad, const View& indices, int64_t rows,
                           std::optional<int64_t> padding, bool averages);

}  // namespace gemops::reference

#endif  // GEMOPS_TESTS_REFERENCE_LOOKUP_H_
