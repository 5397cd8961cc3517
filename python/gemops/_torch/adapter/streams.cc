#include "streams.h"

#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/Stream.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <string>
#include <utility>

#include "threads.h"

namespace gemops::adapter {
namespace {

void* Allocate(void* device, size_t bytes) noexcept {
  try {
    return AllocatorOf(*static_cast<c10::Device*>(device))->raw_allocate(bytes);
  } catch (const std::exception&) {
    return nullptr;
  }
}

void Deallocate(void* device, void* data) noexcept {
  AllocatorOf(*static_cast<c10::Device*>(device))->raw_deallocate(data);
}

// Never freed, since a CUDA graph may outlive any use of its stream.
struct OpenStream {
  OpenStream(c10::Stream key, void* native_stream)
      : key(key), device(key.device()) {
    const gemops_status status = Open(native_stream);
    if (status == GEMOPS_OK) return;
    TORCH_CHECK(!device.is_cpu(), "gemops: ", gemops_last_error());
    failure =
        status == GEMOPS_UNIMPLEMENTED
            ? "this build has no CUDA. Install it again with GEMOPS_CUDA=1 set"
            : c10::str(gemops_last_error(),
                       ". A build takes such flags from user.bazelrc");
    gemops_stream_destroy(std::exchange(stream, nullptr));
  }

  gemops_status Open(void* native_stream) {
    const gemops_allocator allocator = {Allocate, Deallocate, &device};
    gemops_status status = gemops_stream_create_with_allocator(
        ToDLDevice(device), native_stream, &allocator, &stream);
    if (status != GEMOPS_OK) return status;
    if (device.is_cpu()) {
      return gemops_stream_use_thread_pool(stream, &kPyTorchThreads);
    }
    status = gemops_stream_use_pytorch_cuda_strides(stream);
    if (status != GEMOPS_OK) return status;
    // PyTorch waits for its streams without gemops_stream_synchronize, which is
    // the only other way to learn of a bad index.
    return gemops_stream_assert_on_bad_index(stream);
  }

  const c10::Stream key;
  c10::Device device;
  gemops_stream* stream = nullptr;
  std::string failure;  // Why `stream` is null.
  const OpenStream* next = nullptr;
};

const OpenStream& cpu_stream =
    *new OpenStream(c10::Stream(c10::Stream::DEFAULT, c10::kCPU), nullptr);

// A list that only grows, so that it needs no lock. PyTorch draws its streams
// from a small pool. Two threads may open the same one, which does no harm.
std::atomic<const OpenStream*> cuda_streams = nullptr;

const OpenStream& CurrentCudaStream(c10::Device device) {
  const c10::Stream current =
      c10::impl::getDeviceGuardImpl(device.type())->getStream(device);
  for (const OpenStream* open = cuda_streams; open; open = open->next) {
    if (open->key == current) return *open;
  }
  auto* opened = new OpenStream(current, current.native_handle());
  while (!cuda_streams.compare_exchange_weak(opened->next, opened)) {
  }
  return *opened;
}

}  // namespace

c10::Allocator* AllocatorOf(c10::Device device) {
  return device.is_cpu() ? c10::GetCPUAllocator()
                         : at::detail::getCUDAHooks().getCUDADeviceAllocator();
}

const gemops_stream* CurrentStream(c10::Device device) {
  if (device.is_cpu()) return cpu_stream.stream;
  const OpenStream& current = CurrentCudaStream(device);
  if (current.stream == nullptr) [[unlikely]] {
    TORCH_WARN_ONCE("gemops leaves CUDA tensors to PyTorch: ", current.failure,
                    ".");
  }
  return current.stream;
}

const char* WhyUnavailable(c10::Device device) {
  return CurrentCudaStream(device).failure.c_str();
}

}  // namespace gemops::adapter
