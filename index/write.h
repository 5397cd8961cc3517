#ifndef GEMOPS_INDEX_WRITE_H_
#define GEMOPS_INDEX_WRITE_H_

#include <cstdint>

#include "absl/status/status.h"
#include "gemops/device/stream.h"
#include "gemops/index/combine.h"
#include "gemops/index/selection.h"
#include "gemops/ops/operand.h"
#include "gemops/ops/output.h"
#include "gemops/ops/scalar.h"
#include "gemops/ops/tensor.h"

namespace gemops::index {

struct Writing {
  // A valid view of the table's dtype that broadcasts to the selection; or a
  // number, or a 0-dim view on the CPU, which is converted.
  Operand source;
  Combine combine;
  Ordering ordering;
  bool includes_self = true;
  Scalar scale = 1;
  int64_t skipped = -1;
};

// Gives a table of `spec` that starts as the valid `input`, or as zeros if that
// is null, and has the selected elements written.
absl::Status Write(const Stream& stream, const View* input,
                   const Selection& selection, const Writing& writing,
                   const TensorSpec& spec, const Output& output);

}  // namespace gemops::index

#endif  // GEMOPS_INDEX_WRITE_H_
