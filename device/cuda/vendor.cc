// The CUDA back end: streams, memory and launches.

#include "gemops/device/vendor.h"

#include <cuda_runtime_api.h>

#include <atomic>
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
#include "gemops/device/cuda/launcher.h"
#include "gemops/device/cuda/probe.h"
#include "gemops/device/status_macros.h"

namespace gemops {
namespace cuda {
namespace {

// The current GPU's, such as "sm_90".
std::string ArchitectureName() {
  int device = 0;
  cudaDeviceProp properties = {};
  cudaGetDevice(&device);
  cudaGetDeviceProperties(&properties, device);
  return absl::StrCat("sm_", properties.major, properties.minor);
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
      return absl::FailedPreconditionError(explain(absl::StrCat(
          " (this build lacks the GPU's architecture, ", ArchitectureName(),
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

class CudaQueue final : public Launcher {
 public:
  explicit CudaQueue(const DeviceScope::Target& target) : target_(target) {}

  ~CudaQueue() override {
    const DeviceScope scope(target_);
    const CaptureExemption exemption;
    // This waits for the kernels that may still store to the flag.
    if (zero_division_ != nullptr) cudaFreeHost(zero_division_);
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
    if (ok(cudaFuncGetAttributes(&code, ProbeKernel())) &&
        ok(cudaMemPoolCreate(&pool_, &pool)) &&
        ok(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold,
                                   &keep_bytes)) &&
        ok(cudaDeviceGetAttribute(&multiprocessors_,
                                  cudaDevAttrMultiProcessorCount,
                                  target_.device)) &&
        ok(cudaDeviceGetAttribute(&l2_cache_bytes_, cudaDevAttrL2CacheSize,
                                  target_.device)) &&
        ok(cudaHostAlloc(reinterpret_cast<void**>(&zero_division_), sizeof(int),
                         cudaHostAllocMapped))) {
      *zero_division_ = 0;
      overlaps_launches_ = code.ptxVersion >= kFirstAwaitingArchitecture;
    }
    return error;
  }

  void* native_stream() const override { return stream_; }
  int multiprocessors() const override { return multiprocessors_; }
  int l2_cache_bytes() const override { return l2_cache_bytes_; }
  int* zero_division() const override { return zero_division_; }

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
    return ToStatus(cudaStreamSynchronize(stream_), "wait for the CUDA stream");
  }

  bool TakeZeroDivision() override {
    return std::atomic_ref(*zero_division_).exchange(0) != 0;
  }

  absl::Status LaunchKernel(const void* kernel, int64_t blocks,
                            const void* argument) override {
    const DeviceScope scope(target_);
    cudaLaunchAttribute overlap = {};
    overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    overlap.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config = {};
    config.gridDim = dim3(blocks);
    config.blockDim = dim3(kThreads);
    config.stream = stream_;
    config.attrs = &overlap;
    config.numAttrs = overlaps_launches_ ? 1 : 0;
    void* arguments[] = {const_cast<void*>(argument)};
    return ToStatus(cudaLaunchKernelExC(&config, kernel, arguments),
                    "launch a CUDA kernel");
  }

 private:
  absl::Status Copy(void* to, const void* from, size_t bytes,
                    cudaMemcpyKind kind) {
    const DeviceScope scope(target_);
    return ToStatus(cudaMemcpyAsync(to, from, bytes, kind, stream_),
                    "copy between host and device");
  }

  const DeviceScope::Target target_;
  cudaStream_t stream_ = nullptr;
  bool owns_stream_ = false;
  cudaMemPool_t pool_ = nullptr;
  int multiprocessors_ = 0;
  int l2_cache_bytes_ = 0;
  bool overlaps_launches_ = false;
  int* zero_division_ = nullptr;  // Host memory that the device can write.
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
