// Finding values in a table. The two are compared in the dtype that they
// promote to, and neither is bool. A new result is row-major, with the sizes of
// the values. An `out` has the result's dtype, and overlaps no argument.

#ifndef GEMOPS_INDEX_SEARCH_H_
#define GEMOPS_INDEX_SEARCH_H_

#include <optional>

#include "gemops/ops/operand.h"

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gemops/device/stream.h"
#include "gemops/ops/output.h"
#include "gemops/ops/tensor.h"
#include "gemops/ops/view.h"

namespace gemops {

struct SearchOptions {
  // Whether a value goes after the elements that equal it, instead of before.
  bool right = false;
  // Whether the result is int32, instead of int64.
  bool out_int32 = false;
  // The int64 order that sorts each row, as from Argsort, if they are not
  // sorted. Checking its range waits for the stream.
  std::optional<View> sorter = std::nullopt;
};

// Where each value would go in a row of `sorted`, which ascends along its last
// dim. A vector serves all the values. Otherwise both have the same sizes but
// for the last, and each row has its own. A NaN goes at the end.
absl::StatusOr<Tensor> Searchsorted(const Stream& stream, const View& sorted,
                                    const Operand& values,
                                    const SearchOptions& options = {});
absl::Status SearchsortedInto(const Stream& stream, const View& sorted,
                              const Operand& values,
                              const SearchOptions& options, const Output& out);

// Whether each of `elements` equals any of `test_elements`, which may have any
// sizes and order. With `invert`, whether it equals none.
absl::StatusOr<Tensor> Isin(const Stream& stream, const Operand& elements,
                            const Operand& test_elements, bool invert = false);
absl::Status IsinInto(const Stream& stream, const Operand& elements,
                      const Operand& test_elements, bool invert,
                      const Output& out);

}  // namespace gemops

#endif  // GEMOPS_INDEX_SEARCH_H_
