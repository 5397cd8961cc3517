#ifndef GEMOPS_PYTHON_CORE_ARGUMENTS_H_
#define GEMOPS_PYTHON_CORE_ARGUMENTS_H_

#include <cstdint>

#include "absl/status/status.h"
#include "gemops/fuse/fused.h"
#include "gemops/ops/batch.h"
#include "gemops/ops/op.h"
#include "python/gemops/_torch/adapter/c_api.h"

struct GemopsBatch {
  gemops::Batch calls;
};

namespace gemops::python {

Device ToDevice(int32_t device);

// Runs `op` on a GemopsCall.
absl::Status Run(const Op& op, const Stream& stream, const GemopsCall& call);

// As GemopsRunFusion and GemopsExplainFusion.
absl::Status Run(const fuse::Fused& fused, const Stream& stream,
                 const GemopsView* inputs, const GemopsCall& call);
absl::Status Explain(const fuse::Fused& fused, const Stream& stream,
                     const GemopsView* inputs);

}  // namespace gemops::python

#endif  // GEMOPS_PYTHON_CORE_ARGUMENTS_H_
