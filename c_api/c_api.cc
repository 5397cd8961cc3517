#include "gemops/c_api.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "absl/base/no_destructor.h"
#include "absl/container/fixed_array.h"
#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "c_api/arguments.h"
#include "gemops/c_api/fusion_text.h"
#include "gemops/c_api/last_error.h"
#include "gemops/device/cuda/launcher.h"
#include "gemops/device/status_macros.h"
#include "gemops/ops/dlpack.h"
#include "gemops/ops/named.h"
#include "gemops/table/table.h"

// NOLINTBEGIN(readability-identifier-naming)
struct gemops_stream {
  std::unique_ptr<gemops::Allocator> allocator;  // Null for the default one.
  gemops::Stream stream;
};

struct gemops_function {
  size_t output_count;
  std::variant<gemops::Op, gemops::fuse::Fused> body;
};
// NOLINTEND(readability-identifier-naming)

namespace gemops::c_api {
namespace {

constexpr size_t kFewOutputs = 4;

gemops_status Fail(gemops_status status, std::string_view message) {
  SetLastError(message);
  return status;
}

template <class Body>
gemops_status StatusOf(Body body) try {
  const absl::Status status = body();
  return status.ok() ? GEMOPS_OK
                     : Fail(static_cast<gemops_status>(status.raw_code()),
                            status.message());
} catch (const std::bad_alloc&) {
  return Fail(GEMOPS_OUT_OF_MEMORY, kOutOfHostMemory);
}

template <class T>
absl::Status CheckPointer(std::string_view name, T* pointer, size_t count = 1) {
  if (pointer != nullptr || count == 0) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(name, " is null"));
}

const Stream& StreamOf(const gemops_stream* stream) {
  static const absl::NoDestructor<Stream> kCpu;
  return stream != nullptr ? stream->stream : *kCpu;
}

struct Call {
  template <class T>
  absl::Status Check(const T* outputs, size_t output_count) const {
    GEMOPS_RETURN_IF_ERROR(CheckPointer("function", function));
    GEMOPS_RETURN_IF_ERROR(CheckPointer("args", args.data(), args.size()));
    if (output_count != function->output_count) {
      return absl::InvalidArgumentError(
          absl::StrCat("the function has ", function->output_count,
                       " output(s), not ", output_count));
    }
    return CheckPointer("outputs", outputs, output_count);
  }

  // Each destination converts to an Output.
  template <class Destinations>
  absl::Status Into(const Destinations& destinations) const {
    const absl::InlinedVector<Output, kFewOutputs> outputs(destinations.begin(),
                                                           destinations.end());
    return std::visit(
        [&](const auto& body) { return Run(body, stream, args, outputs); },
        function->body);
  }

  const gemops_function* function;
  const Stream& stream;
  absl::Span<const gemops_arg> args;
};

// An output that is allocated if the function asks for it.
struct NewOutput {
  absl::StatusOr<MutableView> operator()(const TensorSpec& spec) const {
    GEMOPS_DECLARE_OR_RETURN(tensor, Tensor::Empty(*stream, spec));
    MutableView view = tensor;
    GEMOPS_DECLARE_OR_RETURN(exported, ExportToDLPack(std::move(tensor)));
    made = std::move(exported);
    return view;
  }

  const Stream* stream;
  mutable DLPackTensor made;
};

absl::Status CallIntoNew(const Call& call, DLManagedTensorVersioned** outputs,
                         size_t count) {
  if (outputs != nullptr) std::fill_n(outputs, count, nullptr);
  GEMOPS_RETURN_IF_ERROR(call.Check(outputs, count));
  absl::FixedArray<NewOutput, kFewOutputs> results(count);
  for (NewOutput& each : results) each.stream = &call.stream;
  GEMOPS_RETURN_IF_ERROR(call.Into(results));
  for (NewOutput& each : results) *outputs++ = each.made.release();
  return absl::OkStatus();
}

absl::Status CallInto(const Call& call, const DLTensor* outputs, size_t count) {
  GEMOPS_RETURN_IF_ERROR(call.Check(outputs, count));
  absl::InlinedVector<MutableView, kFewOutputs> views;
  for (const DLTensor& each : absl::MakeSpan(outputs, count)) {
    GEMOPS_DECLARE_OR_RETURN(view, Named("output", FromDLPack(each)));
    views.push_back(view);
  }
  return call.Into(views);
}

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
  *stream = new gemops_stream{std::move(allocator), created};
  return absl::OkStatus();
}

bool IsCuda(const gemops_stream* stream) {
  return !StreamOf(stream).device().is_cpu() && VendorName() == "cuda";
}

absl::Status CheckCuda(const gemops_stream* stream) {
  return IsCuda(stream)
             ? absl::OkStatus()
             : absl::UnimplementedError("only a CUDA stream has this setting");
}

absl::Status Find(const char* name, size_t output_count,
                  gemops_function** function) {
  GEMOPS_RETURN_IF_ERROR(CheckPointer("function", function));
  *function = nullptr;
  GEMOPS_RETURN_IF_ERROR(CheckPointer("name", name));
  const Op* op = FindOp(name, output_count);
  if (op == nullptr) {
    return absl::NotFoundError(absl::StrCat("there is no op ", name, " with ",
                                            output_count, " output(s)"));
  }
  *function = new gemops_function{output_count, *op};
  return absl::OkStatus();
}

absl::Status Fuse(const char* text, gemops_function** function) {
  GEMOPS_RETURN_IF_ERROR(CheckPointer("function", function));
  *function = nullptr;
  GEMOPS_RETURN_IF_ERROR(CheckPointer("text", text));
  GEMOPS_DECLARE_OR_RETURN(fused, ParseFusion(text));
  *function = new gemops_function{fused.output_count(), fused};
  return absl::OkStatus();
}

}  // namespace
}  // namespace gemops::c_api

using namespace gemops::c_api;  // NOLINT(google-build-using-namespace)

int gemops_api_version() { return GEMOPS_API_VERSION; }

const char* gemops_last_error() { return last_error; }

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
  return StreamOf(stream).native_stream();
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

gemops_status gemops_stream_synchronize(const gemops_stream* stream) {
  return StatusOf([&] { return StreamOf(stream).Synchronize(); });
}

void gemops_stream_destroy(gemops_stream* stream) { delete stream; }

gemops_status gemops_find_op(const char* name, size_t output_count,
                             gemops_function** function) {
  return StatusOf([&] { return Find(name, output_count, function); });
}

gemops_status gemops_fuse(const char* text, gemops_function** function) {
  return StatusOf([&] { return Fuse(text, function); });
}

size_t gemops_output_count(const gemops_function* function) {
  return function != nullptr ? function->output_count : 0;
}

void gemops_function_destroy(gemops_function* function) { delete function; }

const char* gemops_op_table() try {
  static const absl::NoDestructor<std::string> kJson(gemops::TableAsJson());
  return kJson->c_str();
} catch (const std::bad_alloc&) {
  return nullptr;
}

gemops_status gemops_call(const gemops_function* function,
                          const gemops_stream* stream, const gemops_arg* args,
                          size_t arg_count, DLManagedTensorVersioned** outputs,
                          size_t output_count) {
  return StatusOf([&] {
    return CallIntoNew({function, StreamOf(stream), {args, arg_count}}, outputs,
                       output_count);
  });
}

gemops_status gemops_call_into(const gemops_function* function,
                               const gemops_stream* stream,
                               const gemops_arg* args, size_t arg_count,
                               const DLTensor* outputs, size_t output_count) {
  return StatusOf([&] {
    return CallInto({function, StreamOf(stream), {args, arg_count}}, outputs,
                    output_count);
  });
}

gemops_status gemops_wait_for_kernels() {
  return StatusOf([] {
    gemops::fuse::WaitForKernels();
    return absl::OkStatus();
  });
}
