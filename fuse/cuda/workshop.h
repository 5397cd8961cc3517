// The specialised kernels of a process, and the threads that compile them.

#ifndef GEMOPS_FUSE_CUDA_WORKSHOP_H_
#define GEMOPS_FUSE_CUDA_WORKSHOP_H_

#include <atomic>
#include <mutex>
#include <string>

#include "gemops/device/cuda/launcher.h"
#include "gemops/fuse/cuda/source.h"

namespace gemops::fuse {

// One source, for one architecture. It lasts as long as the process.
class Specialised {
 public:
  // Starts compiling, unless that has been asked for before.
  static Specialised& Request(const Source& source, int architecture);

  // The kernel to launch, or null while there is none. It never waits for the
  // compiler, and loads nothing during a capture.
  void* Find(cuda::Launcher& launcher);

 private:
  friend class Workshop;

  std::string name_;
  std::string cubin_;
  std::atomic<bool> is_compiled_ = false;
  std::once_flag loading_;
  std::atomic<void*> kernel_ = nullptr;
};

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_CUDA_WORKSHOP_H_
