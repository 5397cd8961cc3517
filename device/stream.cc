#include "gemops/device/stream.h"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "gemops/device/cause.h"
#include "gemops/device/status_macros.h"
#include "gemops/device/stream_internals.h"
#include "gemops/device/vendor.h"

namespace gemops {
namespace {

// Faulting in a new tensor's small pages takes longer than the op that fills
// it.
constexpr size_t kLeastInHugePages = 4 << 20;

class HostAllocator final : public Allocator {
 public:
  absl::StatusOr<void*> Allocate(size_t bytes, void*) override {
    constexpr size_t kCacheLine = 64;
    void* data = nullptr;
    if (posix_memalign(&data, kCacheLine, bytes) != 0) {
      return absl::ResourceExhaustedError(
          absl::StrCat("cannot allocate ", bytes, " bytes on cpu"));
    }
    if (bytes >= kLeastInHugePages) {
      // It is only a hint, so a refusal does no harm.
      const size_t skipped = -reinterpret_cast<uintptr_t>(data) % getpagesize();
      madvise(static_cast<char*>(data) + skipped, bytes - skipped,
              MADV_HUGEPAGE);
    }
    return data;
  }

  void Deallocate(void* data, size_t, void*) override { std::free(data); }
};

// Makes the host's allocator when the library is loaded, so that no fork can
// interrupt its initialization.
[[maybe_unused]] const Allocator* const made_at_load = &Stream().allocator();

}  // namespace

struct Stream::State {
  Device device = Device::Cpu();
  StreamOptions options;
  std::unique_ptr<Queue> queue;  // Null on the CPU.
  bool has_gpu_strides = false;
  std::atomic<int64_t> host_fallbacks = 0;
  std::atomic<bool> zero_division = false;
};

absl::StatusOr<Stream> Stream::Create(Device device,
                                      const StreamOptions& options) {
  Stream stream;
  stream.state_ = std::make_shared<State>();
  stream.state_->device = device;
  stream.state_->options = options;
  if (!device.is_cpu()) {
    GEMOPS_DECLARE_OR_RETURN(
        queue, vendor::OpenQueue(device.index(), options.native_stream));
    stream.state_->queue = std::move(queue);
    // CUDA is the one vendor whose kernels are gemops's own.
    if (vendor::Name() != "cuda") stream.role_ = Role::kOffer;
  } else if (options.native_stream.has_value()) {
    return absl::InvalidArgumentError("a cpu stream takes no native_stream");
  }
  return stream;
}

Device Stream::device() const {
  return state_ ? state_->device : Device::Cpu();
}

Allocator& Stream::allocator() const {
  if (state_ && state_->options.allocator) return *state_->options.allocator;
  if (state_ && state_->queue) return *state_->queue;
  static absl::NoDestructor<HostAllocator> host;
  return *host;
}

Executor& Stream::executor() const {
  return state_ && state_->options.executor ? *state_->options.executor
                                            : DefaultExecutor();
}

void* Stream::native_stream() const {
  return state_ && state_->queue ? state_->queue->native_stream() : nullptr;
}

absl::Status Stream::Synchronize() const {
  if (device().is_cpu()) return absl::OkStatus();
  GEMOPS_RETURN_IF_ERROR(state_->queue->Synchronize());
  const bool on_device = state_->queue->TakeZeroDivision();
  const bool on_host = state_->zero_division.exchange(false);
  return on_device || on_host ? ZeroDivisionError() : absl::OkStatus();
}

int64_t Stream::host_fallback_count() const {
  return state_ ? state_->host_fallbacks.load() : 0;
}

Queue& StreamInternals::queue(const Stream& stream) {
  return *stream.state_->queue;
}

bool StreamInternals::allows_host_fallback(const Stream& stream) {
  return stream.state_->options.allow_host_fallback;
}

Stream StreamInternals::BeginHostFallback(const Stream& stream) {
  ++stream.state_->host_fallbacks;
  Stream host =
      *Stream::Create(Device::Cpu(), {.executor = &stream.executor()});
  host.state_->has_gpu_strides = stream.state_->has_gpu_strides;
  host.role_ = Stream::Role::kStandIn;
  return host;
}

bool StreamInternals::has_gpu_strides(const Stream& stream) {
  return stream.state_ && stream.state_->has_gpu_strides;
}

void StreamInternals::UseGpuStrides(const Stream& stream) {
  stream.state_->has_gpu_strides = true;
}

void StreamInternals::DeferZeroDivision(const Stream& stream) {
  stream.state_->zero_division = true;
}

}  // namespace gemops
