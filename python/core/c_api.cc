#include "python/gemops/adapter/c_api.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/base/no_destructor.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "gemops/gemops.h"
#include "python/core/arguments.h"
#include "python/core/ops.h"

namespace gemops::python {
namespace {

thread_local std::string last_error;

class BorrowedResources final : public Allocator, public Executor {
 public:
  explicit BorrowedResources(const GemopsResources& resources)
      : resources_(resources) {}

  absl::StatusOr<void*> Allocate(size_t bytes, void*) override {
    if (void* data = resources_.allocate(resources_.allocator, bytes)) {
      return data;
    }
    return absl::ResourceExhaustedError(
        absl::StrCat("out of memory for ", bytes, " bytes of scratch"));
  }

  void Deallocate(void* data, size_t, void*) override {
    resources_.deallocate(resources_.allocator, data);
  }

  void ParallelFor(int64_t tasks, RangeFunction run) override {
    resources_.parallel_for(
        tasks,
        [](int64_t begin, int64_t end, void* context) {
          (*static_cast<RangeFunction*>(context))(begin, end);
        },
        &run);
  }

 private:
  const GemopsResources resources_;
};

// The refusals that PyTorch's own kernel would miss on some device, or make
// only after it has resized a destination.
constexpr std::string_view kOwnRefusals[] = {
    "overlaps",         "overflow int64",    "ZeroDivisionError",
    "values has dtype", "indices has dtype", "alpha is a "};

GemopsOutcome Classify(const absl::Status& error) {
  last_error = error.message();
  if (absl::IsResourceExhausted(error)) return kGemopsOutOfMemory;
  const bool is_own =
      std::ranges::any_of(kOwnRefusals, [&](std::string_view refusal) {
        return absl::StrContains(error.message(), refusal);
      });
  // Only a device's failure is internal; after any other, nothing has run.
  return is_own || absl::IsInternal(error) ? kGemopsFailed : kGemopsDeclined;
}

}  // namespace
}  // namespace gemops::python

struct GemopsStream {
  gemops::python::BorrowedResources resources;
  absl::StatusOr<gemops::Stream> stream = gemops::Stream();
};

const char* GemopsSimdTarget() {
  static const absl::NoDestructor<std::string> name(gemops::SimdTargetName());
  return name->c_str();
}

const char* GemopsVendor() {
  static const absl::NoDestructor<std::string> name(gemops::VendorName());
  return name->c_str();
}

const GemopsStream* GemopsOpenStream(int32_t device, void* native_stream,
                                     const GemopsResources* resources) {
  auto* opened =
      new GemopsStream{gemops::python::BorrowedResources(*resources)};
  gemops::StreamOptions options = {.allocator = &opened->resources,
                                   .executor = &opened->resources};
  if (device != kGemopsCpu) options.native_stream = native_stream;
  opened->stream =
      gemops::Stream::Create(gemops::python::ToDevice(device), options);
  return opened;
}

GemopsOutcome GemopsRun(const GemopsOp* op, const GemopsStream* stream,
                        const GemopsCall* call) {
  if (!stream->stream.ok()) {
    gemops::python::last_error = stream->stream.status().message();
    return kGemopsDeclined;
  }
  gemops::python::Arguments arguments(*stream->stream, *call);
  const absl::Status status = op->run(arguments);
  return status.ok() ? kGemopsDone : gemops::python::Classify(status);
}

const char* GemopsLastError() { return gemops::python::last_error.c_str(); }
