// The CUDA back end: streams, memory and launches.

#include "gemops/device/vendor.h"

#include <cuda_runtime_api.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "gemops/device/cuda/block.h"
#include "gemops/device/cuda/device_scope.h"
#include "gemops/device/cuda/earlier_fault.h"
#include "gemops/device/cuda/function_cache.h"
#include "gemops/device/cuda/launcher.h"
#include "gemops/device/cuda/probe.h"
#include "gemops/device/status_macros.h"

namespace gemops {
namespace cuda {
namespace {

// The current GPU's, such as 90.
int CurrentArchitecture() {
  int device = 0;
  int major = 0;
  int minor = 0;
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device);
  cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device);
  return 10 * major + minor;
}

absl::Status ToStatus(cudaError_t error, std::string_view doing) {
  if (error == cudaSuccess) return absl::OkStatus();
  cudaGetLastError();  // Reported here, so not again at the caller's next call.
  const auto explain = [&](std::string_view advice) {
    return absl::StrCat("cannot ", doing, ": ", cudaGetErrorString(error),
                        advice);
  };
  switch (error) {
    case cudaErrorMemoryAllocation:
      return absl::ResourceExhaustedError(explain(""));
    case cudaErrorInsufficientDriver:
    case cudaErrorStubLibrary:
      return absl::FailedPreconditionError(
          explain(" (the NVIDIA driver is missing or too old)"));
    case cudaErrorNoDevice:
      return absl::FailedPreconditionError(explain(""));
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorInvalidDeviceFunction:
      return absl::FailedPreconditionError(
          explain(absl::StrCat(" (this build lacks the GPU's architecture, sm_",
                               CurrentArchitecture(),
                               "; add it to --//device:cuda_architectures)")));
    default:
      return absl::InternalError(explain(""));
  }
}

// Allows set-up and tear-down calls while some stream is being captured.
class CaptureExemption {
 public:
  CaptureExemption() { cudaThreadExchangeStreamCaptureMode(&mode_); }
  ~CaptureExemption() { cudaThreadExchangeStreamCaptureMode(&mode_); }

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

// What kernels report, in host memory that the device can write.
struct Reports {
  int zero_division;
  int bad_index;
};

cudaError_t AllowLargeClusters(const void* kernel) {
  return cudaFuncSetAttribute(
      kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
}

// The largest cluster that the current GPU can run, of blocks that each have
// 1,024 threads and `shared_bytes` of shared memory. 1 if it will not say.
int LargestClusterOf(int shared_bytes) {
  cudaLaunchConfig_t config = {};
  config.gridDim = 2 * kPortableCluster;
  config.blockDim = kWarp * kWarp;
  config.dynamicSmemBytes = shared_bytes;
  int largest = 0;
  cudaOccupancyMaxPotentialClusterSize(&largest, ProbeKernel(), &config);
  return static_cast<int>(std::bit_floor<unsigned>(std::max(largest, 1)));
}

// What Launcher::largest_cluster() promises, for the current GPU.
int LargestCluster(int device) {
  // A block that takes all the shared memory has a multiprocessor to itself.
  int all_shared_bytes = 0;
  cudaDeviceGetAttribute(&all_shared_bytes,
                         cudaDevAttrMaxSharedMemoryPerBlockOptin, device);
  cudaFuncSetAttribute(ProbeKernel(),
                       cudaFuncAttributeMaxDynamicSharedMemorySize,
                       all_shared_bytes);
  AllowLargeClusters(ProbeKernel());
  int largest = std::min(LargestClusterOf(all_shared_bytes), kPortableCluster);
  if (largest == kPortableCluster && LargestClusterOf(0) > largest) {
    largest *= 2;
  }
  // A refusal of any of those calls only makes the answer smaller.
  cudaGetLastError();
  return largest;
}

class CudaQueue final : public Launcher {
 public:
  explicit CudaQueue(const DeviceScope::Target& target) : target_(target) {}

  ~CudaQueue() override {
    const DeviceScope scope(target_);
    const CaptureExemption exemption;
    // This waits for the kernels that may still store to the reports.
    if (reports_ != nullptr) cudaFreeHost(reports_);
    if (pool_ != nullptr) cudaMemPoolDestroy(pool_);
    if (owns_stream_) cudaStreamDestroy(stream_);
  }

  // Call it with the device current.
  cudaError_t Open(std::optional<void*> native_stream) {
    const CaptureExemption exemption;
    cudaError_t error = cudaSuccess;
    const auto ok = [&](cudaError_t result) {
      error = result;
      return error == cudaSuccess;
    };

    if (native_stream.has_value()) {
      stream_ = static_cast<cudaStream_t>(*native_stream);
    } else if (ok(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking))) {
      owns_stream_ = true;
    } else {
      return error;
    }

    // The device's own pool gives its memory back at every synchronization,
    // and its settings belong to the application.
    cudaMemPoolProps pool = {};
    pool.allocType = cudaMemAllocationTypePinned;
    pool.location = {cudaMemLocationTypeDevice, target_.device};
    uint64_t keep_bytes = std::numeric_limits<uint64_t>::max();
    cudaFuncAttributes code = {};
    int has_clusters = 0;
    if (ok(cudaFuncGetAttributes(&code, ProbeKernel())) &&
        ok(cudaMemPoolCreate(&pool_, &pool)) &&
        ok(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold,
                                   &keep_bytes)) &&
        ok(cudaDeviceGetAttribute(&multiprocessors_,
                                  cudaDevAttrMultiProcessorCount,
                                  target_.device)) &&
        ok(cudaDeviceGetAttribute(&l2_cache_bytes_, cudaDevAttrL2CacheSize,
                                  target_.device)) &&
        ok(cudaDeviceGetAttribute(&shared_bytes_,
                                  cudaDevAttrMaxSharedMemoryPerBlockOptin,
                                  target_.device)) &&
        ok(cudaDeviceGetAttribute(&has_clusters, cudaDevAttrClusterLaunch,
                                  target_.device)) &&
        ok(cudaHostAlloc(reinterpret_cast<void**>(&reports_), sizeof(Reports),
                         cudaHostAllocMapped))) {
      *reports_ = {};
      architecture_ = CurrentArchitecture();
      overlaps_launches_ = code.ptxVersion >= kFirstAwaitingArchitecture;
      if (overlaps_launches_ && has_clusters != 0) {
        largest_cluster_ = LargestCluster(target_.device);
      }
    }
    return error;
  }

  void* native_stream() const override { return stream_; }
  int multiprocessors() const override { return multiprocessors_; }
  int l2_cache_bytes() const override { return l2_cache_bytes_; }
  int most_shared_bytes() const override {
    return shared_bytes_ - kStaticSharedBytes;
  }
  int largest_cluster() const override { return largest_cluster_; }
  int* zero_division() const override { return &reports_->zero_division; }
  int* bad_index() const override {
    return asserts_on_bad_index_ ? nullptr : &reports_->bad_index;
  }
  void AssertOnBadIndex() override { asserts_on_bad_index_ = true; }

  void LimitClusters(int blocks) override {
    largest_cluster_ = std::min(largest_cluster_, blocks);
  }

  absl::Status KeepAtMost(uint64_t bytes) override {
    const DeviceScope scope(target_);
    const CaptureExemption exemption;
    return ToStatus(
        cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &bytes),
        "limit a CUDA memory pool");
  }

  absl::StatusOr<void*> Allocate(size_t bytes, void*) override {
    const DeviceScope scope(target_);
    void* data = nullptr;
    const cudaError_t error =
        cudaMallocFromPoolAsync(&data, bytes, pool_, stream_);
    if (error == cudaSuccess) return data;
    return ToStatus(error, absl::StrCat("allocate ", bytes,
                                        " bytes on cuda:", target_.device));
  }

  void Deallocate(void* data, size_t, void*) override {
    const DeviceScope scope(target_);
    cudaFreeAsync(data, stream_);
  }

  absl::Status CopyToDevice(void* device, const void* host,
                            size_t bytes) override {
    return Copy(device, host, bytes, cudaMemcpyHostToDevice);
  }

  absl::Status CopyToHost(void* host, const void* device,
                          size_t bytes) override {
    return Copy(host, device, bytes, cudaMemcpyDeviceToHost);
  }

  absl::Status Synchronize() override {
    const DeviceScope scope(target_);
    GEMOPS_RETURN_IF_ERROR(
        ToStatus(cudaStreamSynchronize(stream_), "wait for the CUDA stream"));
    return Take(reports_->bad_index) ? EarlierBadIndex() : absl::OkStatus();
  }

  bool TakeZeroDivision() override { return Take(reports_->zero_division); }

  absl::Status LaunchKernel(const void* kernel, Grid grid,
                            const void* argument) override {
    // A framework that waits by its own means learns of it here.
    if (Take(reports_->bad_index)) return EarlierBadIndex();
    CUcontext context = nullptr;
    target_.current(&context);
    CUfunction function = nullptr;
    std::optional<DeviceScope> scope;
    cudaError_t error = cudaSuccess;
    if (context == target_.context) {
      error = functions_.Find(kernel, function);
    } else {
      // Like any call of the runtime, this gives a thread a context if it has
      // none.
      scope.emplace(target_);
      error = cudaGetFuncBySymbol(&function, kernel);
    }
    if (error == cudaSuccess && grid.cluster > kPortableCluster) {
      error = AllowLargeClusters(kernel);
    }
    if (error == cudaSuccess) error = AllowSharedMemory(kernel, grid);
    if (error == cudaSuccess) error = Launch(function, grid, argument);
    return ToStatus(error, "launch a CUDA kernel");
  }

  absl::Status Lend(absl::FunctionRef<int(void*)> enqueue) override {
    const DeviceScope scope(target_);
    return ToStatus(static_cast<cudaError_t>(enqueue(stream_)),
                    "launch a CUDA kernel");
  }

  int architecture() const override { return architecture_; }

  bool IsCapturing() const override {
    const DeviceScope scope(target_);
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    // The default stream refuses to say while another is being captured.
    return !ToStatus(cudaStreamIsCapturing(stream_, &status), "").ok() ||
           status != cudaStreamCaptureStatusNone;
  }

  absl::StatusOr<void*> Load(const void* cubin, const char* name) override {
    const DeviceScope scope(target_);
    const CaptureExemption exemption;
    cudaLibrary_t library = nullptr;
    cudaKernel_t kernel = nullptr;
    cudaFuncAttributes attributes = {};
    cudaError_t error = cudaLibraryLoadData(&library, cubin, nullptr, nullptr,
                                            0, nullptr, nullptr, 0);
    if (error == cudaSuccess) {
      error = cudaLibraryGetKernel(&kernel, library, name);
    }
    // Loading is lazy until something asks.
    if (error == cudaSuccess) {
      error = cudaFuncGetAttributes(&attributes, kernel);
    }
    GEMOPS_RETURN_IF_ERROR(ToStatus(error, "load a CUDA kernel"));
    return kernel;
  }

  absl::Status LaunchLoaded(void* kernel, Grid grid,
                            const void* argument) override {
    if (Take(reports_->bad_index)) return EarlierBadIndex();
    CUcontext context = nullptr;
    target_.current(&context);
    const bool switches = context != target_.context;
    if (switches) target_.push(target_.context);
    cudaError_t error = AllowSharedMemory(kernel, grid);
    if (error == cudaSuccess) {
      error = Launch(static_cast<CUfunction>(kernel), grid, argument);
    }
    if (switches) target_.pop(&context);
    return ToStatus(error, "launch a CUDA kernel");
  }

 private:
  static bool Take(int& report) {
    const std::atomic_ref flag(report);
    return flag.load(std::memory_order_relaxed) != 0 && flag.exchange(0) != 0;
  }

  // A kernel must opt in to much shared memory. It always asks for the most, so
  // that threads cannot undo one another's requests.
  cudaError_t AllowSharedMemory(const void* kernel, Grid grid) const {
    if (grid.shared_bytes == 0) return cudaSuccess;
    return cudaFuncSetAttribute(kernel,
                                cudaFuncAttributeMaxDynamicSharedMemorySize,
                                most_shared_bytes());
  }

  // By the driver, whose error codes the runtime shares.
  cudaError_t Launch(CUfunction function, Grid grid,
                     const void* argument) const {
    CUlaunchAttribute attributes[2];
    attributes[0].id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    attributes[0].value.programmaticStreamSerializationAllowed = 1;
    attributes[1].id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    attributes[1].value.clusterDim = {static_cast<unsigned>(grid.cluster), 1,
                                      1};
    const CUlaunchConfig config = {
        .gridDimX = static_cast<unsigned>(grid.blocks),
        .gridDimY = 1,
        .gridDimZ = 1,
        .blockDimX = static_cast<unsigned>(grid.threads),
        .blockDimY = 1,
        .blockDimZ = 1,
        .sharedMemBytes = static_cast<unsigned>(grid.shared_bytes),
        .hStream = stream_,
        .attrs = attributes,
        .numAttrs = grid.cluster > 1 ? 2U : unsigned{overlaps_launches_}};
    void* arguments[] = {const_cast<void*>(argument)};
    return static_cast<cudaError_t>(
        target_.launch(&config, function, arguments, nullptr));
  }

  absl::Status Copy(void* to, const void* from, size_t bytes,
                    cudaMemcpyKind kind) {
    const DeviceScope scope(target_);
    return ToStatus(cudaMemcpyAsync(to, from, bytes, kind, stream_),
                    "copy between host and device");
  }

  const DeviceScope::Target target_;
  FunctionCache functions_;
  cudaStream_t stream_ = nullptr;
  bool owns_stream_ = false;
  cudaMemPool_t pool_ = nullptr;
  int architecture_ = 0;
  int multiprocessors_ = 0;
  int l2_cache_bytes_ = 0;
  int shared_bytes_ = 0;
  bool overlaps_launches_ = false;
  int largest_cluster_ = 1;
  bool asserts_on_bad_index_ = false;
  Reports* reports_ = nullptr;
};

}  // namespace
}  // namespace cuda

std::string_view vendor::Name() { return "cuda"; }

absl::StatusOr<std::unique_ptr<Queue>> vendor::OpenQueue(
    int index, std::optional<void*> native_stream) {
  int count = 0;
  GEMOPS_RETURN_IF_ERROR(
      cuda::ToStatus(cudaGetDeviceCount(&count), "use CUDA"));
  if (index < 0 || index >= count) {
    return absl::InvalidArgumentError(absl::StrCat(
        "there is no cuda:", index, "; this host has ", count, " GPU(s)"));
  }
  cuda::DeviceScope::Target target = {.device = index};
  GEMOPS_RETURN_IF_ERROR(
      cuda::ToStatus(cuda::DeviceScope::Prepare(target), "use CUDA"));
  const cuda::DeviceScope scope(target);
  auto queue = std::make_unique<cuda::CudaQueue>(target);
  GEMOPS_RETURN_IF_ERROR(
      cuda::ToStatus(queue->Open(native_stream), "open a CUDA stream"));
  return queue;
}

}  // namespace gemops
