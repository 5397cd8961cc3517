// The front end of cat and stack.

#ifndef GEMOPS_SHAPE_CONCATENATE_H_
#define GEMOPS_SHAPE_CONCATENATE_H_

#include <cstdint>

#include "absl/status/status.h"
#include "gemops/device/stream.h"
#include "gemops/ops/output.h"
#include "gemops/ops/view.h"
#include "gemops/ops/view_list.h"

namespace gemops::shape {

// CatInto and StackInto, without the op's name before their errors.
absl::Status Concatenate(const Stream& stream, const ViewList& inputs,
                         int64_t dim, const Output& output);
absl::Status Stack(const Stream& stream, const ViewList& inputs, int64_t dim,
                   const Output& output);

}  // namespace gemops::shape

#endif  // GEMOPS_SHAPE_CONCATENATE_H_
