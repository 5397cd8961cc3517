#include "cuda_graph.h"

#include <c10/core/Allocator.h>
#include <c10/core/InferenceMode.h>
#include <c10/util/Exception.h>
#include <dlfcn.h>

#include <cstdint>

#include "gemops/c_api.h"

namespace gemops::adapter {
namespace {

// Values of the driver's enums.
constexpr int kCaptureModeThreadLocal = 1;
constexpr int kCaptureStatusActive = 1;
constexpr int kAttributeMemoryKilohertz = 36;
constexpr int kAttributeMemoryBusBits = 37;

struct CudaSymbols {
  CudaSymbols() {
    constexpr const char* kTorch = "libtorch_cuda.so";
    Find(kTorch, "_ZN2at4cuda9CUDAGraphC1Eb", construct);
    Find(kTorch, "_ZN2at4cuda9CUDAGraphD1Ev", destroy);
    Find(kTorch,
         "_ZN2at4cuda9CUDAGraph13capture_"
         "beginESt4pairIyyE21cudaStreamCaptureMode",
         capture_begin);
    Find(kTorch, "_ZN2at4cuda9CUDAGraph11capture_endEv", capture_end);
    Find(kTorch, "_ZN2at4cuda9CUDAGraph6replayEv", replay);
    Find(kTorch, "_ZN2at4cuda9CUDAGraph4poolEv", pool);
    Find(kTorch, "_ZN2at4cuda22getCUDABlasLtWorkspaceEv", blas_lt_workspace);
    constexpr const char* kDriver = "libcuda.so.1";
    Find(kDriver, "cuDeviceGetAttribute", device_attribute);
    Find(kDriver, "cuStreamGetCaptureInfo_v2", capture_info);
    Find(kDriver, "cuGraphGetNodes", graph_nodes);
    Find(kDriver, "cuStreamBeginCapture_v2", begin_stream_capture);
    Find(kDriver, "cuStreamEndCapture", end_stream_capture);
    Find(kDriver, "cuGraphDestroy", destroy_driver_graph);
  }

  template <class Function>
  void Find(const char* library, const char* name, Function*& function) {
    void* const handle = dlopen(library, RTLD_NOW | RTLD_NOLOAD);
    function =
        reinterpret_cast<Function*>(handle ? dlsym(handle, name) : nullptr);
    is_complete &= function != nullptr;
  }

  bool is_complete = true;
  // Members of at::cuda::CUDAGraph, which take the object first.
  void (*construct)(void*, bool keep_graph);
  void (*destroy)(void*);
  void (*capture_begin)(void*, c10::MempoolId_t pool, int mode);
  void (*capture_end)(void*);
  void (*replay)(void*);
  c10::MempoolId_t (*pool)(void*);
  void* (*blas_lt_workspace)();
  int (*device_attribute)(int* value, int attribute, int device);
  int (*capture_info)(void* stream, int* status, uint64_t* id, void** graph,
                      const void** dependencies, size_t* dependency_count);
  int (*graph_nodes)(void* graph, void** nodes, size_t* count);
  int (*begin_stream_capture)(void* stream, int mode);
  int (*end_stream_capture)(void* stream, void** graph);
  int (*destroy_driver_graph)(void* graph);
};

const CudaSymbols& Symbols() {
  static const CudaSymbols kSymbols;
  return kSymbols;
}

}  // namespace

bool HasCudaGraphs() { return Symbols().is_complete; }

c10::Stream NewPrivateStream(c10::Device gpu) {
  gemops_stream* stream = nullptr;
  TORCH_CHECK(gemops_stream_create_private(gpu.index(), &stream) == GEMOPS_OK,
              "gemops: ", gemops_last_error());
  // PyTorch knows a stream that is not its own by its address.
  const auto id = reinterpret_cast<c10::StreamId>(gemops_stream_native(stream));
  return c10::Stream(c10::Stream::UNSAFE, gpu, id);
}

double BytesPerSecond(c10::Device gpu) {
  int kilohertz = 0;
  int bits = 0;
  Symbols().device_attribute(&kilohertz, kAttributeMemoryKilohertz,
                             gpu.index());
  Symbols().device_attribute(&bits, kAttributeMemoryBusBits, gpu.index());
  // Memory moves data on both edges of its clock.
  return 2e3 * kilohertz * bits / 8;
}

void AllocateBlasLtWorkspace() { Symbols().blas_lt_workspace(); }

CudaGraph::CudaGraph(c10::Stream current, CudaGraph* earlier)
    : native_stream_(current.native_handle()) {
  // The generator's tensors, which all graphs share, must be writable in any
  // mode.
  const c10::InferenceMode as_usual(false);
  const c10::MempoolId_t pool = earlier != nullptr
                                    ? Symbols().pool(earlier->object_)
                                    : c10::MempoolId_t(0, 0);
  Symbols().construct(object_, /*keep_graph=*/false);
  try {
    Symbols().capture_begin(object_, pool, kCaptureModeThreadLocal);
  } catch (...) {
    Symbols().destroy(object_);
    throw;
  }
}

CudaGraph::~CudaGraph() { Symbols().destroy(object_); }

bool CudaGraph::EndCapture(bool wanted) {
  int status = 0;
  void* graph = nullptr;
  Symbols().capture_info(native_stream_, &status, nullptr, &graph, nullptr,
                         nullptr);
  wanted &= status == kCaptureStatusActive;
  if (wanted) {
    Symbols().graph_nodes(graph, nullptr, &node_count_);
  } else {
    // If PyTorch fails to end a capture, its allocator and its generator stay
    // in it. So it is given a new, empty capture to end.
    if (Symbols().end_stream_capture(native_stream_, &graph) == 0) {
      Symbols().destroy_driver_graph(graph);
    }
    Symbols().begin_stream_capture(native_stream_, kCaptureModeThreadLocal);
  }
  Symbols().capture_end(object_);
  return wanted;
}

void CudaGraph::Launch() { Symbols().replay(object_); }

}  // namespace gemops::adapter
