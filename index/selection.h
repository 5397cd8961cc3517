// Which elements of a table an op's indices name. The ops that read and those
// that write share these, and so does the fuser.

#ifndef GEMOPS_INDEX_SELECTION_H_
#define GEMOPS_INDEX_SELECTION_H_

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "gemops/device/device.h"
#include "gemops/engines/gather/bounds.h"
#include "gemops/ops/view.h"

namespace gemops::index {

struct Selection {
  struct Key {
    View index;  // It broadcasts to `sizes`.
    int dim;     // Of the table.
  };

  // The table's elements for indices of 0, with the selection's sizes.
  View Base(const View& table) const;
  Bounds BoundsOf(const View& table, const Key& key) const;

  Dims sizes;
  // For each of those, the table's dim that it walks, or -1.
  Dims table_dims;
  absl::InlinedVector<Key, 1> keys;
  bool wraps = false;
};

// A 0-dim view counts as a vector of one.
inline int64_t SizeAlong(const View& view, int dim) {
  return view.rank() == 0 ? 1 : view.sizes()[dim];
}

// As Embedding, IndexSelect, Gather and Index have it. Each takes the sizes of
// a valid table, and checks the indices' views, but not their values.
absl::StatusOr<Selection> SelectRows(DimSpan table, const View& indices,
                                     Device device);
absl::StatusOr<Selection> SelectSlices(DimSpan table, int64_t dim,
                                       const View& index, Device device);
absl::StatusOr<Selection> SelectElements(DimSpan table, int64_t dim,
                                         const View& index, Device device);
absl::StatusOr<Selection> SelectByMany(DimSpan table,
                                       absl::Span<const View> indices,
                                       DimSpan dims, Device device);

}  // namespace gemops::index

#endif  // GEMOPS_INDEX_SELECTION_H_
