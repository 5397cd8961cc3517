#include "c_api/stream.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "c_api/errors.h"
#include "gemops/device/cuda/launcher.h"
#include "gemops/device/status_macros.h"
#include "gemops/device/stream_internals.h"
#include "gemops/ops/dlpack.h"

namespace gemops::c_api {
namespace {

class CallersAllocator final : public Allocator {
 public:
  explicit CallersAllocator(const gemops_allocator& callbacks)
      : callbacks_(callbacks) {}

  absl::StatusOr<void*> Allocate(size_t bytes, void*) override {
    if (void* data = callbacks_.allocate(callbacks_.context, bytes)) {
      return data;
    }
    return absl::ResourceExhaustedError(
        absl::StrCat("the stream's allocator did not give ", bytes, " bytes"));
  }

  void Deallocate(void* data, size_t, void*) override {
    callbacks_.deallocate(callbacks_.context, data);
  }

 private:
  const gemops_allocator callbacks_;
};

class CallersThreads final : public Executor {
 public:
  explicit CallersThreads(const gemops_thread_pool& pool) : pool_(pool) {}

  void ParallelFor(int64_t tasks, RangeFunction run) override {
    pool_.parallel_for(
        pool_.context, tasks,
        [](int64_t begin, int64_t end, void* work) {
          (*static_cast<RangeFunction*>(work))(begin, end);
        },
        &run);
  }

  int StaticThreadCount() const override {
    return pool_.static_thread_count != nullptr
               ? pool_.static_thread_count(pool_.context)
               : 0;
  }

 private:
  const gemops_thread_pool pool_;
};

// Without a `native_stream`, a GPU's stream makes its own. Without `callbacks`,
// it uses the default allocator.
absl::Status CreateStream(DLDevice device, std::optional<void*> native_stream,
                          std::optional<const gemops_allocator*> callbacks,
                          gemops_stream** stream) {
  GEMOPS_RETURN_IF_ERROR(CheckPointer("stream", stream));
  *stream = nullptr;
  const bool is_cpu = device.device_type == kDLCPU;
  if (!is_cpu && device.device_type != kDLCUDA) {
    return absl::UnimplementedError(absl::StrCat(
        "there are no streams on device type ", int{device.device_type}));
  }
  if (device.device_id < 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("device ", device.device_id, " is negative"));
  }
  std::unique_ptr<Allocator> allocator;
  if (callbacks.has_value()) {
    const gemops_allocator* given = *callbacks;
    GEMOPS_RETURN_IF_ERROR(CheckPointer("allocator", given));
    GEMOPS_RETURN_IF_ERROR(CheckPointer("allocate", given->allocate));
    GEMOPS_RETURN_IF_ERROR(CheckPointer("deallocate", given->deallocate));
    allocator = std::make_unique<CallersAllocator>(*given);
  }
  if (is_cpu && native_stream == nullptr) native_stream.reset();
  GEMOPS_DECLARE_OR_RETURN(
      created,
      Stream::Create(
          is_cpu ? Device::Cpu() : Device::Accelerator(device.device_id),
          {.native_stream = native_stream, .allocator = allocator.get()}));
  // DLPack's name for an accelerator depends on the build's vendor.
  const View empty(nullptr, DType::kBool, {0}, created.device());
  GEMOPS_DECLARE_OR_RETURN(described, ToDLPack(empty));
  *stream = new gemops_stream{std::move(allocator), nullptr, created,
                              created.device(), described.device};
  return absl::OkStatus();
}

bool IsCuda(const gemops_stream* stream) {
  return !OrDefault(stream).device.is_cpu() && VendorName() == "cuda";
}

absl::Status CheckCuda(const gemops_stream* stream) {
  return IsCuda(stream)
             ? absl::OkStatus()
             : absl::UnimplementedError("only a CUDA stream has this setting");
}

absl::Status UseThreadPool(gemops_stream* stream,
                           const gemops_thread_pool* pool) {
  GEMOPS_RETURN_IF_ERROR(CheckPointer("stream", stream));
  GEMOPS_RETURN_IF_ERROR(CheckPointer("pool", pool));
  GEMOPS_RETURN_IF_ERROR(CheckPointer("parallel_for", pool->parallel_for));
  if (!stream->device.is_cpu()) {
    return absl::UnimplementedError("only a CPU stream runs on threads");
  }
  auto threads = std::make_unique<CallersThreads>(*pool);
  GEMOPS_DECLARE_OR_RETURN(
      created,
      Stream::Create(Device::Cpu(), {.allocator = stream->allocator.get(),
                                     .executor = threads.get()}));
  stream->stream = created;
  stream->executor = std::move(threads);
  return absl::OkStatus();
}

}  // namespace

const gemops_stream& DefaultStream() {
  static const absl::NoDestructor<gemops_stream> kCpu;
  return *kCpu;
}

}  // namespace gemops::c_api

using namespace gemops::c_api;  // NOLINT(google-build-using-namespace)

gemops_status gemops_stream_create(int32_t device, void* native_stream,
                                   gemops_stream** stream) {
  return StatusOf([&] {
    return CreateStream({kDLCUDA, device}, native_stream, std::nullopt, stream);
  });
}

gemops_status gemops_stream_create_with_allocator(
    DLDevice device, void* native_stream, const gemops_allocator* allocator,
    gemops_stream** stream) {
  return StatusOf(
      [&] { return CreateStream(device, native_stream, allocator, stream); });
}

gemops_status gemops_stream_create_private(int32_t device,
                                           gemops_stream** stream) {
  return StatusOf([&] {
    return CreateStream({kDLCUDA, device}, std::nullopt, std::nullopt, stream);
  });
}

void* gemops_stream_native(const gemops_stream* stream) {
  return OrDefault(stream).stream.native_stream();
}

int gemops_stream_is_capturing(const gemops_stream* stream) {
  return IsCuda(stream) &&
         gemops::cuda::Launcher::Of(stream->stream).IsCapturing();
}

gemops_status gemops_stream_assert_on_bad_index(gemops_stream* stream) {
  return StatusOf([&]() -> absl::Status {
    GEMOPS_RETURN_IF_ERROR(CheckCuda(stream));
    gemops::cuda::Launcher::Of(stream->stream).AssertOnBadIndex();
    return absl::OkStatus();
  });
}

gemops_status gemops_stream_keep_at_most(gemops_stream* stream,
                                         uint64_t bytes) {
  return StatusOf([&]() -> absl::Status {
    GEMOPS_RETURN_IF_ERROR(CheckCuda(stream));
    return gemops::cuda::Launcher::Of(stream->stream).KeepAtMost(bytes);
  });
}

gemops_status gemops_stream_use_pytorch_cuda_strides(gemops_stream* stream) {
  return StatusOf([&]() -> absl::Status {
    GEMOPS_RETURN_IF_ERROR(CheckCuda(stream));
    gemops::StreamInternals::UseGpuStrides(stream->stream);
    return absl::OkStatus();
  });
}

gemops_status gemops_stream_use_thread_pool(gemops_stream* stream,
                                            const gemops_thread_pool* pool) {
  return StatusOf([&] { return UseThreadPool(stream, pool); });
}

gemops_status gemops_stream_synchronize(const gemops_stream* stream) {
  return StatusOf([&] { return OrDefault(stream).stream.Synchronize(); });
}

void gemops_stream_destroy(gemops_stream* stream) { delete stream; }
