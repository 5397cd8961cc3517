// What every reduction takes and promises.
//
// A dim lies in [-rank, rank), else kOutOfRange; a 0-dim input accepts 0 and
// -1. No dim may repeat, and an empty list reduces every dim. With `keepdim`
// the reduced dims stay, with size 1.
//
// A new result is row-major. A given output must not overlap the input or
// another output.

#ifndef GEMOPS_REDUCE_REDUCTION_H_
#define GEMOPS_REDUCE_REDUCTION_H_

#include <cstdint>   // IWYU pragma: export
#include <optional>  // IWYU pragma: export

#include "absl/status/status.h"    // IWYU pragma: export
#include "absl/status/statusor.h"  // IWYU pragma: export
#include "gemops/device/stream.h"  // IWYU pragma: export
#include "gemops/ops/output.h"     // IWYU pragma: export
#include "gemops/ops/tensor.h"     // IWYU pragma: export
#include "gemops/ops/view.h"       // IWYU pragma: export

#endif  // GEMOPS_REDUCE_REDUCTION_H_
