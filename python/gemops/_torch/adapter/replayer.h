// Cuts a graph's entries into the stretches that a CUDA graph can hold, and the
// calls between them.

#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_REPLAYER_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_REPLAYER_H_

#include <c10/core/Device.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "runner.h"

namespace gemops::adapter {

// It is described as (gpu, is_forced, explains, the stationary slots, the slots
// that are only saved).
struct ReplayOptions {
  ReplayOptions(Fields fields, size_t slot_count);

  c10::Device gpu;
  // Whether to replay also where that would gain no time.
  bool is_forced;
  bool explains;
  // For each slot, whether it is expected to keep its address between calls.
  std::vector<bool> stationary;
  // For each slot, whether only the backward pass gets its tensor.
  std::vector<bool> saved_only;
};

// The entries and the options must outlive the result, which any thread may
// run. `failed` is an entry at which a capture has failed, for the reason
// `why`.
std::unique_ptr<Node> MakeReplayer(Entries entries,
                                   const ReplayOptions& options,
                                   const Entry* failed = nullptr,
                                   const std::string& why = {});

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_REPLAYER_H_
