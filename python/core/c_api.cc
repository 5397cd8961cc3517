#include "python/gemops/_torch/adapter/c_api.h"

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <new>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "gemops/c_api/fusion_text.h"
#include "gemops/c_api/last_error.h"
#include "gemops/device/cause.h"
#include "gemops/device/cuda/earlier_fault.h"
#include "gemops/device/cuda/launcher.h"
#include "gemops/device/stream_internals.h"
#include "gemops/table/table.h"
#include "python/core/arguments.h"

namespace gemops::python {
namespace {

using c_api::SetLastError;

template <size_t kSize>
const char* Keep(std::string_view text, char (&kept)[kSize]) {
  std::snprintf(kept, kSize, "%.*s", static_cast<int>(text.size()),
                text.data());
  return kept;
}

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

  int StaticThreadCount() const override {
    return resources_.static_thread_count();
  }

 private:
  const GemopsResources resources_;
};

const Op& RowOf(const GemopsOp* op) { return *reinterpret_cast<const Op*>(op); }

GemopsOutcome Classify(const absl::Status& error) {
  SetLastError(error.message());
  if (absl::IsResourceExhausted(error)) return kGemopsOutOfMemory;
  // These are the device's; after any other, nothing has run.
  if (absl::IsInternal(error) || cuda::IsEarlierFault(error)) {
    return kGemopsFailed;
  }
  switch (CauseOf(error)) {
    case Cause::kOther:
    case Cause::kSelfOverlap:
      return kGemopsDeclined;
    case Cause::kOverlap:
      return kGemopsOverlap;
    default:
      // PyTorch's own kernel would miss these on some device, or refuse only
      // after it has resized a destination.
      return kGemopsFailed;
  }
}

GemopsOutcome ExplainUnavailable(const absl::Status& error) {
  SetLastError(
      absl::IsUnimplemented(error)
          ? "this build has no CUDA. Install it again with GEMOPS_CUDA=1 set"
          : absl::StrCat(error.message(),
                         ". A build takes such flags from user.bazelrc"));
  return kGemopsUnavailable;
}

// Calls `run`, if its stream could be opened.
template <class Function>
GemopsOutcome OutcomeOf(Function run,
                        const absl::Status& opening = absl::OkStatus()) try {
  if (!opening.ok()) return ExplainUnavailable(opening);
  const absl::Status status = run();
  return status.ok() ? kGemopsDone : Classify(status);
} catch (const std::bad_alloc&) {
  SetLastError(c_api::kOutOfHostMemory);
  return kGemopsOutOfMemory;
}

}  // namespace
}  // namespace gemops::python

struct GemopsFusion {
  gemops::fuse::Fused fused;
};

struct GemopsStream {
  gemops::python::BorrowedResources resources;
  absl::StatusOr<gemops::Stream> stream = gemops::Stream();
};

const char* GemopsSimdTarget() {
  thread_local char name[32];
  return gemops::python::Keep(gemops::SimdTargetName(), name);
}

const char* GemopsVendor() {
  thread_local char name[32];
  return gemops::python::Keep(gemops::VendorName(), name);
}

const GemopsOp* GemopsOpAt(size_t index) {
  return reinterpret_cast<const GemopsOp*>(gemops::AllOps()[index]);
}

GemopsFamily GemopsFamilyOf(const GemopsOp* op) {
  return static_cast<GemopsFamily>(gemops::python::RowOf(op).facts.family);
}

int GemopsFindParameter(const GemopsOp* op, const char* name) {
  for (int i = 0; const auto& each : gemops::python::RowOf(op).parameters()) {
    if (each.name == name) return i;
    ++i;
  }
  return -1;
}

const GemopsStream* GemopsOpenStream(int32_t device, void* native_stream,
                                     const GemopsResources* resources) try {
  auto opened = std::make_unique<GemopsStream>(
      gemops::python::BorrowedResources(*resources));
  gemops::StreamOptions options = {.allocator = &opened->resources,
                                   .executor = &opened->resources};
  if (device != kGemopsCpu) options.native_stream = native_stream;
  opened->stream =
      gemops::Stream::Create(gemops::python::ToDevice(device), options);
  if (opened->stream.ok() && device != kGemopsCpu) {
    gemops::StreamInternals::UseGpuStrides(*opened->stream);
    // PyTorch waits for its streams without us, and so would miss a flag.
    if (gemops::VendorName() == "cuda") {
      gemops::cuda::Launcher::Of(*opened->stream).AssertOnBadIndex();
    }
  }
  return opened.release();
} catch (const std::bad_alloc&) {
  return nullptr;
}

bool GemopsMayWait(const GemopsStream* stream) {
  const absl::StatusOr<gemops::Stream>& own = stream->stream;
  return own.ok() &&
         (own->device().is_cpu() || gemops::VendorName() != "cuda" ||
          !gemops::cuda::Launcher::Of(*own).IsCapturing());
}

GemopsOutcome GemopsRun(const GemopsOp* op, const GemopsStream* stream,
                        const GemopsCall* call) {
  return gemops::python::OutcomeOf(
      [&] {
        return gemops::python::Run(gemops::python::RowOf(op), *stream->stream,
                                   *call);
      },
      stream->stream.status());
}

GemopsBatch* GemopsOpenBatch(const GemopsStream* stream) try {
  if (!stream->stream.ok()) return nullptr;
  return new GemopsBatch{gemops::Batch(*stream->stream)};
} catch (const std::bad_alloc&) {
  return nullptr;
}

GemopsOutcome GemopsRunBatch(GemopsBatch* batch) {
  return gemops::python::OutcomeOf([&] { return batch->calls.Run(); });
}

void GemopsCloseBatch(GemopsBatch* batch) { delete batch; }

GemopsFusion* GemopsOpenFusion(const char* text) try {
  auto fused = gemops::c_api::ParseFusion(text);
  return fused.ok() ? new GemopsFusion{*std::move(fused)} : nullptr;
} catch (const std::bad_alloc&) {
  return nullptr;
}

void GemopsCloseFusion(GemopsFusion* fusion) { delete fusion; }

GemopsOutcome GemopsRunFusion(const GemopsFusion* fusion,
                              const GemopsStream* stream,
                              const GemopsView* inputs,
                              const GemopsCall* call) {
  return gemops::python::OutcomeOf(
      [&] {
        return gemops::python::Run(fusion->fused, *stream->stream, inputs,
                                   *call);
      },
      stream->stream.status());
}

GemopsOutcome GemopsExplainFusion(const GemopsFusion* fusion,
                                  const GemopsStream* stream,
                                  const GemopsView* inputs) {
  return gemops::python::OutcomeOf(
      [&] {
        return gemops::python::Explain(fusion->fused, *stream->stream, inputs);
      },
      stream->stream.status());
}

GemopsOutcome GemopsWaitForKernels(int64_t counts[3]) {
  return gemops::python::OutcomeOf([&] {
    const gemops::fuse::KernelCounts all = gemops::fuse::WaitForKernels();
    counts[0] = all.compiled;
    counts[1] = all.cached;
    counts[2] = all.failed;
    gemops::c_api::SetLastError(all.latest_failure);
    return absl::OkStatus();
  });
}

void GemopsParallelFor(int64_t tasks, GemopsRangeFunction run, void* context) {
  gemops::DefaultExecutor().ParallelFor(
      tasks, [&](int64_t begin, int64_t end) { run(begin, end, context); });
}

const char* GemopsLastError() { return gemops::c_api::last_error; }
