// The GPU's method: the median of 9 replays of a CUDA graph, whose calls rotate
// over enough copies of the inputs that the L2 cache is cold.

#include <cuda_runtime_api.h>

#include <cstddef>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "benchmarks/testbed.h"
#include "gemops/benchmarks/cuda_sum.h"
#include "gemops/device/status_macros.h"

namespace gemops::benchmarks {
namespace {

constexpr int kDefaultRepetitions = 9;
constexpr int kMinCallsPerGraph = 8;
constexpr int64_t kMaxCopies = 32;
constexpr int64_t kRotatedBytes = 200'000'000;
constexpr size_t kLimitBytes = size_t{1} << 30;
constexpr double kLaunchSeconds = 2e-6;

absl::Status ToStatus(cudaError_t error) {
  if (error == cudaSuccess) return absl::OkStatus();
  return absl::Status(error == cudaErrorMemoryAllocation
                          ? absl::StatusCode::kResourceExhausted
                          : absl::StatusCode::kInternal,
                      absl::StrCat("CUDA: ", cudaGetErrorString(error)));
}

// Keeps freed blocks for the next request of their size, so that after one
// call a graph captures kernels alone, as in PyTorch. For one stream and
// thread.
class CachingAllocator final : public Allocator {
 public:
  ~CachingAllocator() override { ReleaseCache(); }

  absl::StatusOr<void*> Allocate(size_t bytes, void* /*stream*/) override {
    void* data = nullptr;
    if (std::vector<void*>& blocks = cache_[bytes]; blocks.empty()) {
      GEMOPS_RETURN_IF_ERROR(ToStatus(cudaMalloc(&data, bytes)));
    } else {
      data = blocks.back();
      blocks.pop_back();
    }
    return data;
  }

  void Deallocate(void* data, size_t bytes, void* /*stream*/) override {
    cache_[bytes].push_back(data);
  }

  void ReleaseCache() {
    for (const auto& [bytes, blocks] : cache_) {
      for (void* data : blocks) cudaFree(data);
    }
    cache_.clear();
  }

 private:
  absl::flat_hash_map<size_t, std::vector<void*>> cache_;
};

class CudaTestbed final : public Testbed {
 public:
  ~CudaTestbed() override {
    if (staged_ != nullptr) cudaFree(staged_);
  }

  absl::Status Open(const TestbedOptions& options) {
    if (options.repetitions > 0) repetitions_ = options.repetitions;
    const StreamOptions stream_options = {
        .allocator = options.default_allocator ? nullptr : &allocator_};
    GEMOPS_DECLARE_OR_RETURN(
        stream, Stream::Create(Device::Accelerator(), stream_options));
    stream_ = stream;
    return ToStatus(cudaGetDeviceProperties(&properties_, 0));
  }

  const Stream& stream() const override { return stream_; }

  std::string Describe() const override { return properties_.name; }

  absl::StatusOr<MemoryLimit> MeasureLimit() override {
    GEMOPS_RETURN_IF_ERROR(Reserve(kLimitBytes));
    GEMOPS_RETURN_IF_ERROR(
        ToStatus(cudaMemsetAsync(staged_, 0x5a, kLimitBytes, native())));
    const auto sum = [&](int /*copy*/) {
      LaunchSum(staged_, kLimitBytes, native());
      return ToStatus(cudaGetLastError());
    };
    GEMOPS_DECLARE_OR_RETURN(seconds, Time(1, sum));
    return MemoryLimit{.bytes_per_second = kLimitBytes / seconds,
                       .launch_seconds = kLaunchSeconds};
  }

  absl::StatusOr<std::vector<const void*>> Stage(const View& block,
                                                 int64_t bytes_read) override {
    allocator_.ReleaseCache();  // The last case's sizes are of no further use.
    const int64_t count = std::min(
        kMaxCopies, 1 + (kRotatedBytes - 1) / std::max<int64_t>(bytes_read, 1));
    const int64_t bytes = block.numel();
    GEMOPS_RETURN_IF_ERROR(Reserve(count * bytes));
    std::vector<const void*> copies;
    for (int64_t i = 0; i < count; ++i) {
      void* copy = static_cast<std::byte*>(staged_) + i * bytes;
      const void* source = i == 0 ? block.data() : staged_;
      GEMOPS_RETURN_IF_ERROR(ToStatus(
          cudaMemcpyAsync(copy, source, bytes, cudaMemcpyDefault, native())));
      copies.push_back(copy);
    }
    GEMOPS_RETURN_IF_ERROR(stream_.Synchronize());
    return copies;
  }

  absl::StatusOr<double> Time(int copies, Call call) override {
    GEMOPS_RETURN_IF_ERROR(call(0));  // Fills the allocator's cache.
    GEMOPS_RETURN_IF_ERROR(stream_.Synchronize());

    // Whole rotations, so that a replay does not start on a warm copy.
    const int calls = (kMinCallsPerGraph + copies - 1) / copies * copies;
    GEMOPS_DECLARE_OR_RETURN(graph, Capture(calls, copies, call));
    const absl::Cleanup destroy_graph = [&] { cudaGraphExecDestroy(graph); };

    // The first replay uploads the graph. Nothing waits until the last, so that
    // the GPU does not idle between an event and its graph.
    std::vector<cudaEvent_t> ends(1 + repetitions_);
    const absl::Cleanup destroy_events = [&] {
      for (cudaEvent_t end : ends) cudaEventDestroy(end);
    };
    for (cudaEvent_t& end : ends) {
      GEMOPS_RETURN_IF_ERROR(ToStatus(cudaEventCreate(&end)));
      GEMOPS_RETURN_IF_ERROR(ToStatus(cudaGraphLaunch(graph, native())));
      GEMOPS_RETURN_IF_ERROR(ToStatus(cudaEventRecord(end, native())));
    }
    GEMOPS_RETURN_IF_ERROR(stream_.Synchronize());
    std::vector<double> timings;
    for (int i = 0; i < repetitions_; ++i) {
      float milliseconds = 0;
      GEMOPS_RETURN_IF_ERROR(
          ToStatus(cudaEventElapsedTime(&milliseconds, ends[i], ends[i + 1])));
      timings.push_back(milliseconds * 1e-3);
    }
    return Median(timings) / calls;
  }

 private:
  cudaStream_t native() const {
    return static_cast<cudaStream_t>(stream_.native_stream());
  }

  // Makes `staged_` hold at least `bytes`; its contents are lost.
  absl::Status Reserve(size_t bytes) {
    if (bytes <= staged_bytes_) return absl::OkStatus();
    staged_bytes_ = 0;
    GEMOPS_RETURN_IF_ERROR(ToStatus(cudaFree(std::exchange(staged_, nullptr))));
    GEMOPS_RETURN_IF_ERROR(ToStatus(cudaMalloc(&staged_, bytes)));
    staged_bytes_ = bytes;
    return absl::OkStatus();
  }

  absl::StatusOr<cudaGraphExec_t> Capture(int calls, int copies, Call call) {
    GEMOPS_RETURN_IF_ERROR(ToStatus(
        cudaStreamBeginCapture(native(), cudaStreamCaptureModeGlobal)));
    absl::Status status;
    for (int i = 0; i < calls && status.ok(); ++i) status = call(i % copies);
    cudaGraph_t graph = nullptr;
    status.Update(ToStatus(cudaStreamEndCapture(native(), &graph)));
    cudaGraphExec_t executable = nullptr;
    if (status.ok()) {
      status = ToStatus(cudaGraphInstantiate(&executable, graph, 0));
    }
    if (graph != nullptr) cudaGraphDestroy(graph);
    GEMOPS_RETURN_IF_ERROR(status);
    return executable;
  }

  int repetitions_ = kDefaultRepetitions;
  cudaDeviceProp properties_ = {};
  CachingAllocator allocator_;  // Outlives `stream_`.
  Stream stream_;
  void* staged_ = nullptr;
  size_t staged_bytes_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Testbed>> MakeAcceleratorTestbed(
    const TestbedOptions& options) {
  auto testbed = std::make_unique<CudaTestbed>();
  GEMOPS_RETURN_IF_ERROR(testbed->Open(options));
  return testbed;
}

}  // namespace gemops::benchmarks
