// What must be the same in two calls for one CUDA graph to serve both.

#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_SIGNATURE_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_SIGNATURE_H_

#include <c10/core/Stream.h>

#include <cstddef>
#include <cstdint>
#include <vector>

#include "recording.h"
#include "runner.h"

namespace gemops::adapter {

// A call's stream, its inputs' layouts and numbers, and the settings by which
// PyTorch chooses kernels. It has no addresses.
using Signature = std::vector<int64_t>;

struct HashSignature {
  size_t operator()(const Signature& signature) const;
};

// Returns false if an input is of a kind that no CUDA graph can take.
bool Sign(const Stretch& stretch, const Slots& slots, c10::Stream stream,
          Signature& signature);

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_SIGNATURE_H_
