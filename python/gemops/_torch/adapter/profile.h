// What one usual run of some entries shows of their cost.

#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_PROFILE_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_PROFILE_H_

#include <cstddef>
#include <vector>

#include "recording.h"
#include "runner.h"

namespace gemops::adapter {

struct Profile {
  // The bytes that the entries read and write.
  size_t traffic = 0;
  // The most bytes that the tensors which they make take at once, and the
  // bytes of the largest one.
  size_t peak = 0;
  size_t largest = 0;
  // The new storages among their outputs that a replay would copy out.
  size_t copied_count = 0;
  size_t copied_bytes = 0;
  // For each input, whether an entry needs its own memory and not a copy.
  std::vector<bool> must_stay = {};
};

// Runs the entries as usual. `saved_only` is as for a Recording.
Profile RunProfiled(const Stretch& stretch, const std::vector<bool>& saved_only,
                    Slots& slots);

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_PROFILE_H_
