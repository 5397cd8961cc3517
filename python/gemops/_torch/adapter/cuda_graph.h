// The parts of PyTorch's CUDA library and of NVIDIA's driver that replay needs.
// They are looked up at run time: their headers need the CUDA toolkit, and one
// adapter serves PyTorch's builds with and without CUDA.

#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_CUDA_GRAPH_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_CUDA_GRAPH_H_

#include <c10/core/Device.h>
#include <c10/core/Stream.h>

#include <cstddef>

namespace gemops::adapter {

// Whether they were all found. Nothing below may be used otherwise.
bool HasCudaGraphs();

// A stream that nothing else in the process uses. It is never destroyed.
c10::Stream NewPrivateStream(c10::Device gpu);

// The GPU's peak rate of reading and writing memory.
double BytesPerSecond(c10::Device gpu);

// Has PyTorch allocate cuBLASLt's workspace for this thread and its stream.
void AllocateBlasLtWorkspace();

// PyTorch's at::cuda::CUDAGraph, which keeps random generators in step with
// replays. Its Python binding would release the GIL in the midst of a capture.
class CudaGraph {
 public:
  // Begins to capture the current stream, which must not be the default one.
  // PyTorch makes memory pools for each graph and never frees them, unless it
  // is told to share those of an `earlier` graph. That one must outlive this
  // one.
  CudaGraph(c10::Stream current, CudaGraph* earlier);
  CudaGraph(const CudaGraph&) = delete;
  CudaGraph& operator=(const CudaGraph&) = delete;
  // No stream may be in a capture of the program's own.
  ~CudaGraph();

  // Ends the capture, on the same thread. Returns false if a call has spoilt
  // it, or if it is not `wanted`; the graph is then empty.
  bool EndCapture(bool wanted);

  // Its kernels, copies and fills, once the capture has ended.
  size_t node_count() const { return node_count_; }

  // Queues the graph on the current stream.
  void Launch();

 private:
  void* const native_stream_;
  size_t node_count_ = 0;
  // Room for PyTorch's object, which takes about a tenth of it.
  alignas(std::max_align_t) std::byte object_[4096];
};

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_CUDA_GRAPH_H_
