// An embedding whose rows are pooled in bags, without being stored first.

#ifndef GEMOPS_INDEX_EMBEDDING_BAG_H_
#define GEMOPS_INDEX_EMBEDDING_BAG_H_

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gemops/device/stream.h"
#include "gemops/ops/output.h"
#include "gemops/ops/tensor.h"
#include "gemops/ops/view.h"

namespace gemops {

enum class BagMode : uint8_t { kSum, kMean, kMax };

// `indices` and `offsets` are vectors of int32 or int64. Each offset is where a
// bag starts among the indices. They ascend from 0, and the last bag runs to
// the end. Others, and an index that is no row, are reported as a bad index is.
// But a GPU may take the first offset for 0, as PyTorch's does.
struct Bags {
  View indices;
  View offsets;
  BagMode mode = BagMode::kMean;
  // For kSum only: a factor for each index, of the table's dtype.
  std::optional<View> per_sample_weights = std::nullopt;
  // A row that is left out of every bag, and of its count; or -1.
  int64_t padding_idx = -1;
};

// A row for each bag: the sum, the mean or the first greatest of its rows of
// `weight`, a matrix of floats. An empty bag gives zeros. Halves build up in
// float32, and the order of a sum is the same on every run. `out` has the
// weight's dtype, and overlaps no argument.
absl::StatusOr<Tensor> EmbeddingBag(const Stream& stream, const View& weight,
                                    const Bags& bags);
absl::Status EmbeddingBagInto(const Stream& stream, const View& weight,
                              const Bags& bags, const Output& out);

}  // namespace gemops

#endif  // GEMOPS_INDEX_EMBEDDING_BAG_H_
