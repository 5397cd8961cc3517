#ifndef GEMOPS_INDEX_READ_H_
#define GEMOPS_INDEX_READ_H_

#include "absl/status/status.h"
#include "gemops/device/stream.h"
#include "gemops/index/selection.h"
#include "gemops/ops/view.h"

namespace gemops::index {

// Copies the selected elements into `out`. The views have been checked.
absl::Status Read(const Stream& stream, const View& table,
                  const Selection& selection, const MutableView& out);

}  // namespace gemops::index

#endif  // GEMOPS_INDEX_READ_H_
