#include <cuda_runtime_api.h>

#include "examples/graph.h"

absl::Status RunAsGraph(const gemops::Stream& stream,
                        absl::FunctionRef<absl::Status()> enqueue) {
  if (stream.device().is_cpu()) return enqueue();
  absl::Status status;
  const auto check = [&](cudaError_t error) {
    if (error != cudaSuccess) {
      status.Update(absl::InternalError(cudaGetErrorString(error)));
    }
  };
  auto* const native = static_cast<cudaStream_t>(stream.native_stream());

  // Ops never wait or tune, so there is nothing to warm up first. The tensors
  // that they allocate and free meanwhile become the graph's own memory.
  cudaGraph_t graph = nullptr;
  check(cudaStreamBeginCapture(native, cudaStreamCaptureModeGlobal));
  status.Update(enqueue());
  check(cudaStreamEndCapture(native, &graph));
  if (!status.ok()) return status;

  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiate(&executable, graph, 0));
  check(cudaGraphLaunch(executable, native));
  status.Update(stream.Synchronize());
  check(cudaGraphExecDestroy(executable));
  check(cudaGraphDestroy(graph));
  return status;
}
