// Capturing a CUDA graph so that no other part of the program can tell.
//
// While any stream is being captured, another thread's torch.cuda.synchronize()
// fails, and in some releases so do its random draws. So the capture holds the
// GIL from start to end. backend/recording.py takes it, makes a memory pool
// whose segments are parts of the arena, and calls back into capture.cc.

#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_CAPTURE_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_CAPTURE_H_

#include <c10/core/Device.h>
#include <c10/util/FunctionRef.h>

#include <cstddef>
#include <memory>
#include <string>

#include "arena.h"
#include "cuda_graph.h"
#include "donation.h"

namespace gemops::adapter {

// Lasts while its thread runs a graph on a GPU, perhaps without the GIL. A
// capture waits for other threads' runs to end.
class GpuRun {
 public:
  GpuRun();
  GpuRun(const GpuRun&) = delete;
  GpuRun& operator=(const GpuRun&) = delete;
  ~GpuRun();
};

// Meanwhile no other thread may replay, since the capture's arena counts as
// free.
bool IsAnyThreadCapturing();

struct Captured {
  enum Outcome {
    kDone,
    kBusy,      // Another thread is in the way.
    kNoRoom,    // The GPU cannot spare such an arena.
    kOverflow,  // The work needs a larger arena.
    kFailed,    // The work threw `error`, or spoilt the capture.
  };

  Outcome outcome = kBusy;
  std::string error = {};
  std::unique_ptr<CudaGraph> graph = nullptr;
  // Where the graph expects its arena, and how much of that it uses.
  std::byte* arena = nullptr;
  size_t used_bytes = 0;
};

// Captures the kernels that `work` queues, and runs none. `work` is given the
// address of an arena of `arena_bytes`. All its tensors are allocated from the
// donation or else from that arena, and it must keep none of them.
Captured Capture(ReplayStreams& streams, size_t arena_bytes, Donation& donation,
                 c10::function_ref<void(std::byte* arena)> work);

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_CAPTURE_H_
