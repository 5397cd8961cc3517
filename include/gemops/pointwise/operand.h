// What every pointwise op takes and promises.
//
// Operands broadcast together and promote to one dtype as PyTorch's do. The op
// computes in that dtype; 16-bit floats compute in float32 and round once, and
// arithmetic does not round a number or a 0-dim operand to them first. A
// new result is dense, with its dims ordered as the operands' strides are.
//
// A given `out` may have any dtype whose kind (bool < int < float) is not lower
// than the result's. It may be the very same view as an operand, which makes
// the op in-place; any other overlap is refused.

#ifndef GEMOPS_POINTWISE_OPERAND_H_
#define GEMOPS_POINTWISE_OPERAND_H_

#include <utility>  // IWYU pragma: export

#include "absl/status/status.h"    // IWYU pragma: export
#include "absl/status/statusor.h"  // IWYU pragma: export
#include "gemops/device/stream.h"  // IWYU pragma: export
#include "gemops/ops/operand.h"    // IWYU pragma: export
#include "gemops/ops/output.h"     // IWYU pragma: export
#include "gemops/ops/scalar.h"     // IWYU pragma: export
#include "gemops/ops/tensor.h"     // IWYU pragma: export
#include "gemops/ops/view.h"       // IWYU pragma: export

#endif  // GEMOPS_POINTWISE_OPERAND_H_
