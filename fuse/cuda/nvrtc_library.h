// Finding and loading an NVRTC whose kernels give the first tier's bits.
//
// Functions such as erff() come from libdevice, of which nvcc and NVRTC each
// carry their own release's copy. NVIDIA may change it in any minor release, as
// it did erff() in 13.2. So NVRTC must have the major and minor version of the
// toolkit that built the ops' own kernels.

#ifndef GEMOPS_FUSE_CUDA_NVRTC_LIBRARY_H_
#define GEMOPS_FUSE_CUDA_NVRTC_LIBRARY_H_

#include <cstddef>
#include <string>

#include "absl/status/statusor.h"

namespace gemops::fuse {

// The functions of nvrtc.h, whose programs are pointers and results are ints.
struct Nvrtc {
  int (*version)(int*, int*);
  int (*create)(void**, const char*, const char*, int, const char* const*,
                const char* const*);
  int (*compile)(void*, int, const char* const*);
  int (*log_size)(void*, size_t*);
  int (*log)(void*, char*);
  int (*cubin_size)(void*, size_t*);
  int (*cubin)(void*, char*);
  int (*destroy)(void**);
};

// The release that is wanted, such as "13.0".
std::string NvrtcRelease();

// Takes the library that GEMOPS_NVRTC names. If that is not set, it takes the
// first of the right release among those that the process has loaded or, if it
// has loaded none, the one on the loader's path.
//
// The first call decides for all. If it finds none, it prints its error, which
// names the remedy, on stderr; an empty GEMOPS_NVRTC asks for none, in silence.
const absl::StatusOr<Nvrtc>& FindNvrtc();

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_CUDA_NVRTC_LIBRARY_H_
