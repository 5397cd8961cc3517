// The C functions that call an op or a fused function. They differ in where the
// results go.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/fixed_array.h"
#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "c_api/arguments.h"
#include "c_api/errors.h"
#include "c_api/function.h"
#include "c_api/stream.h"
#include "c_api/tensors.h"
#include "gemops/c_api.h"
#include "gemops/device/status_macros.h"
#include "gemops/ops/batch.h"
#include "gemops/ops/dlpack.h"
#include "gemops/ops/named.h"

struct gemops_batch {  // NOLINT(readability-identifier-naming)
  const gemops_stream& stream;
  gemops::Batch calls;
};

namespace gemops::c_api {
namespace {

constexpr size_t kFewOutputs = 4;

struct Call {
  absl::Status Check() const {
    GEMOPS_RETURN_IF_ERROR(CheckPointer("function", function));
    return CheckPointer("args", args.data(), args.size());
  }

  template <class T>
  absl::Status Check(const T* outputs, size_t output_count) const {
    GEMOPS_RETURN_IF_ERROR(Check());
    if (output_count != function->output_count) {
      return absl::InvalidArgumentError(
          absl::StrCat("the function has ", function->output_count,
                       " output(s), not ", output_count));
    }
    return CheckPointer("outputs", outputs, output_count);
  }

  absl::Status Into(absl::Span<const Output> outputs) const {
    return function->op != nullptr
               ? Run(*function->op, stream, args, outputs.data())
               : Run(*function->fused, stream, args, outputs);
  }

  // Each destination converts to an Output.
  template <class Destinations>
  absl::Status IntoAll(const Destinations& destinations) const {
    return Into(absl::InlinedVector<Output, kFewOutputs>(destinations.begin(),
                                                         destinations.end()));
  }

  const gemops_function* function;
  const gemops_stream& stream;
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
  for (NewOutput& each : results) each.stream = &call.stream.stream;
  GEMOPS_RETURN_IF_ERROR(call.IntoAll(results));
  for (NewOutput& each : results) *outputs++ = each.made.release();
  return absl::OkStatus();
}

// The view of an output. It may be invalid.
[[gnu::always_inline]] inline absl::StatusOr<MutableView> OutputView(
    const DLTensor& tensor, const gemops_stream& stream) {
  if (!IsOrdinary(tensor, stream)) [[unlikely]] {
    return Named("output", FromDLPack(tensor));
  }
  return MakeView(tensor, stream, [](auto... parts) {
    return absl::StatusOr<MutableView>(std::in_place, parts...);
  });
}

using OutputViews = absl::InlinedVector<MutableView, kFewOutputs>;

absl::Status ReadOutputs(absl::Span<const DLTensor> outputs,
                         const gemops_stream& stream, OutputViews& views) {
  views.reserve(outputs.size());
  for (const DLTensor& each : outputs) {
    GEMOPS_DECLARE_OR_RETURN(view, OutputView(each, stream));
    GEMOPS_RETURN_IF_ERROR(Named("output", view.Validate()));
    views.push_back(view);
  }
  return absl::OkStatus();
}

absl::Status CallInto(const Call& call, const DLTensor* outputs, size_t count) {
  GEMOPS_RETURN_IF_ERROR(call.Check(outputs, count));
  OutputViews views;
  GEMOPS_RETURN_IF_ERROR(ReadOutputs({outputs, count}, call.stream, views));
  return call.IntoAll(views);
}

// `calls` has the arguments of all the calls.
absl::Status CallEach(const Call& calls, absl::Span<const DLTensor> outputs,
                      size_t call_count, fuse::Uncompiled uncompiled) {
  GEMOPS_RETURN_IF_ERROR(calls.Check());
  GEMOPS_RETURN_IF_ERROR(
      CheckPointer("outputs", outputs.data(), outputs.size()));
  const std::optional<fuse::Fused>& fused = calls.function->fused;
  if (!fused) {
    return absl::InvalidArgumentError(
        "the function is an op; a gemops_batch calls one of those many times");
  }
  // The first test keeps the products from overflowing.
  if (call_count > outputs.size() ||
      calls.args.size() != call_count * fused->input_count() ||
      outputs.size() != call_count * fused->output_count()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the function has ", fused->input_count(), " input(s) and ",
        fused->output_count(), " output(s), so ", call_count,
        " calls cannot have ", calls.args.size(), " and ", outputs.size()));
  }
  OutputViews views;
  GEMOPS_RETURN_IF_ERROR(ReadOutputs(outputs, calls.stream, views));
  return RunEach(*fused, calls.stream, call_count, calls.args,
                 std::vector<Output>(views.begin(), views.end()), uncompiled);
}

// An output that the caller's provider gives when the function asks for it.
struct ProvidedOutput {
  absl::StatusOr<MutableView> operator()(const TensorSpec& spec) const {
    DLTensor tensor = {.data = nullptr,
                       .device = stream.dlpack_device,
                       .ndim = static_cast<int32_t>(spec.sizes.size()),
                       .dtype = DLDataTypeOf(spec.dtype),
                       .shape = const_cast<int64_t*>(spec.sizes.data()),
                       .strides = const_cast<int64_t*>(spec.strides.data()),
                       .byte_offset = 0};
    if (provider.provide(provider.context, index, &tensor) == 0) {
      return absl::CancelledError("the output was declined");
    }
    return OutputView(tensor, stream);
  }

  const gemops_output_provider& provider;
  const gemops_stream& stream;
  size_t index;
};

[[gnu::noinline]] absl::Status CallIntoSeveral(
    const Call& call, const gemops_output_provider& provider) {
  absl::InlinedVector<ProvidedOutput, kFewOutputs> outputs;
  for (size_t i = 0; i < call.function->output_count; ++i) {
    outputs.emplace_back(provider, call.stream, i);
  }
  return call.IntoAll(outputs);
}

// The call joins `batch`, if there is one and the function is able to.
[[gnu::always_inline]] inline absl::Status CallIntoProvided(
    const Call& call, const gemops_output_provider* provider, Batch* batch) {
  GEMOPS_RETURN_IF_ERROR(call.Check());
  GEMOPS_RETURN_IF_ERROR(CheckPointer("provider", provider));
  GEMOPS_RETURN_IF_ERROR(CheckPointer("provide", provider->provide));
  if (call.function->output_count != 1) return CallIntoSeveral(call, *provider);
  const ProvidedOutput provided = {*provider, call.stream, 0};
  const bool joins = batch != nullptr && call.function->op != nullptr;
  const Output output = joins ? batch->Into(provided) : Output(provided);
  return call.Into({&output, 1});
}

absl::Status ExplainCall(const Call& call, const char** text) {
  GEMOPS_RETURN_IF_ERROR(CheckPointer("text", text));
  *text = nullptr;
  GEMOPS_RETURN_IF_ERROR(call.Check());
  if (!call.function->fused.has_value()) {
    return absl::InvalidArgumentError("only a fused function can be explained");
  }
  GEMOPS_DECLARE_OR_RETURN(
      explanation, Explain(*call.function->fused, call.stream, call.args));
  thread_local std::string latest;
  latest = std::move(explanation);
  *text = latest.c_str();
  return absl::OkStatus();
}

}  // namespace
}  // namespace gemops::c_api

using namespace gemops::c_api;  // NOLINT(google-build-using-namespace)

gemops_status gemops_call(const gemops_function* function,
                          const gemops_stream* stream, const gemops_arg* args,
                          size_t arg_count, DLManagedTensorVersioned** outputs,
                          size_t output_count) {
  return StatusOf([&] {
    return CallIntoNew({function, OrDefault(stream), {args, arg_count}},
                       outputs, output_count);
  });
}

gemops_status gemops_call_into(const gemops_function* function,
                               const gemops_stream* stream,
                               const gemops_arg* args, size_t arg_count,
                               const DLTensor* outputs, size_t output_count) {
  return StatusOf([&] {
    return CallInto({function, OrDefault(stream), {args, arg_count}}, outputs,
                    output_count);
  });
}

gemops_status gemops_call_with_provider(
    const gemops_function* function, const gemops_stream* stream,
    const gemops_arg* args, size_t arg_count,
    const gemops_output_provider* provider) {
  return StatusOf([&] {
    return CallIntoProvided({function, OrDefault(stream), {args, arg_count}},
                            provider, /*batch=*/nullptr);
  });
}

gemops_status gemops_call_each(const gemops_function* function,
                               const gemops_stream* stream, size_t call_count,
                               const gemops_arg* args, size_t arg_count,
                               const DLTensor* outputs, size_t output_count,
                               int only_if_compiled) {
  using enum gemops::fuse::Uncompiled;
  return StatusOf([&] {
    return CallEach({function, OrDefault(stream), {args, arg_count}},
                    {outputs, output_count}, call_count,
                    only_if_compiled != 0 ? kCancel : kRun);
  });
}

gemops_status gemops_batch_create(const gemops_stream* stream,
                                  gemops_batch** batch) {
  return StatusOf([&]() -> absl::Status {
    GEMOPS_RETURN_IF_ERROR(CheckPointer("batch", batch));
    *batch = nullptr;
    const gemops_stream& own = OrDefault(stream);
    *batch = new gemops_batch{own, gemops::Batch(own.stream)};
    return absl::OkStatus();
  });
}

gemops_status gemops_batch_add(gemops_batch* batch,
                               const gemops_function* function,
                               const gemops_arg* args, size_t arg_count,
                               const gemops_output_provider* provider) {
  return StatusOf([&]() -> absl::Status {
    GEMOPS_RETURN_IF_ERROR(CheckPointer("batch", batch));
    return CallIntoProvided({function, batch->stream, {args, arg_count}},
                            provider, &batch->calls);
  });
}

gemops_status gemops_batch_run(gemops_batch* batch) {
  return StatusOf([&]() -> absl::Status {
    GEMOPS_RETURN_IF_ERROR(CheckPointer("batch", batch));
    return batch->calls.Run();
  });
}

void gemops_batch_destroy(gemops_batch* batch) { delete batch; }

gemops_status gemops_explain(const gemops_function* function,
                             const gemops_stream* stream,
                             const gemops_arg* args, size_t arg_count,
                             const char** text) {
  return StatusOf([&] {
    return ExplainCall({function, OrDefault(stream), {args, arg_count}}, text);
  });
}
