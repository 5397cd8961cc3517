#include "streams.h"

#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/Stream.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <new>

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
    const GemopsResources resources = {&device, Allocate, Deallocate,
                                       ParallelFor, ThreadCount};
    stream = GemopsOpenStream(ToGemops(device), native_stream, &resources);
    if (stream == nullptr) throw std::bad_alloc();
  }

  const c10::Stream key;
  c10::Device device;
  const GemopsStream* stream;
  const OpenStream* next = nullptr;
};

const OpenStream cpu_stream(c10::Stream(c10::Stream::DEFAULT, c10::kCPU),
                            nullptr);

// A list that only grows, so that it needs no lock. PyTorch draws its streams
// from a small pool. Two threads may open the same one, which does no harm.
std::atomic<const OpenStream*> cuda_streams = nullptr;

}  // namespace

c10::Allocator* AllocatorOf(c10::Device device) {
  return device.is_cpu() ? c10::GetCPUAllocator()
                         : at::detail::getCUDAHooks().getCUDADeviceAllocator();
}

const GemopsStream* CurrentStream(c10::Device device) {
  if (device.is_cpu()) return cpu_stream.stream;
  const c10::Stream current =
      c10::impl::getDeviceGuardImpl(device.type())->getStream(device);
  for (const OpenStream* open = cuda_streams; open; open = open->next) {
    if (open->key == current) return open->stream;
  }
  auto* opened = new OpenStream(current, current.native_handle());
  while (!cuda_streams.compare_exchange_weak(opened->next, opened)) {
  }
  return opened->stream;
}

}  // namespace gemops::adapter
