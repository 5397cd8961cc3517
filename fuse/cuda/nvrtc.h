// Compiling a fused kernel with NVRTC, unless the cache on disk has it.

#ifndef GEMOPS_FUSE_CUDA_NVRTC_H_
#define GEMOPS_FUSE_CUDA_NVRTC_H_

#include <string>

#include "absl/status/statusor.h"

namespace gemops::fuse {

struct Cubin {
  std::string bytes;
  bool was_cached = false;
};

// Compiles `source` with the library's own headers, for an architecture such as
// 90. A cache that is damaged or cannot be written only costs time.
absl::StatusOr<Cubin> Compile(const std::string& source, int architecture);

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_CUDA_NVRTC_H_
