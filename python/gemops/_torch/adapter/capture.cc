#include "capture.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/StreamGuard.h>
#include <c10/util/ScopeExit.h>

#include <atomic>
#include <chrono>
#include <exception>
#include <mutex>
#include <stdexcept>
#include <thread>
#include <utility>

#include "streams.h"

namespace gemops::adapter {
namespace {

// Another thread may have begun a call of PyTorch just before we took the GIL.
// It is given one pause to get past its use of the generator or of the whole
// GPU, and up to so many to finish running a graph.
constexpr std::chrono::milliseconds kPause(1);
constexpr int kMostPauses = 50;

std::atomic<int> all_gpu_runs = 0;
thread_local int own_gpu_runs = 0;
std::atomic<bool> is_capturing = false;

struct CaptureJob {
  ReplayStreams& streams;
  std::shared_ptr<Arena> arena;
  const size_t arena_bytes;
  Donation& donation;
  const c10::function_ref<void(std::byte*)> work;
  Captured result = {};
  bool has_overflowed = false;
  int live_segments = 0;
};

// That of the capture which this thread has asked Python for.
thread_local CaptureJob* capture_job = nullptr;

// The usual runs before a capture have given the ops' warnings.
class Silence final : public c10::WarningHandler {
  void process(const c10::Warning&) override {}
};

bool AwaitOtherThreads() {
  for (int pause = 0; pause < kMostPauses; ++pause) {
    std::this_thread::sleep_for(kPause);
    if (all_gpu_runs == own_gpu_runs) return true;
  }
  return false;
}

c10::Stack CallPython(const char* op, c10::Device gpu) {
  c10::Stack stack = {int64_t{gpu.index()}};
  c10::Dispatcher::singleton().findSchemaOrThrow(op, "").callBoxed(stack);
  return stack;
}

void Fail(CaptureJob& job, const std::exception& error) {
  const bool is_out_of_memory =
      dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr;
  job.result.outcome = is_out_of_memory ? Captured::kNoRoom : Captured::kFailed;
  const std::string_view text = error.what();
  job.result.error = text.substr(0, text.find('\n'));
}

// While a pool is routed, the tensors of the capture's stream come from it.
struct Routing {
  void (*begin)();
  void (*end)();
  void (*release)();
};

void RunJob(CaptureJob& job, Routing routing) {
  const c10::Stream stream = job.streams.for_capture;
  Silence silence;
  const c10::WarningUtils::WarningHandlerGuard no_warnings(&silence);
  // Beginning a capture resets tensors of the generator, which the graphs that
  // draw on the default stream read.
  const c10::Stream drawing(c10::Stream::DEFAULT, stream.device());
  OrderStreams(drawing, stream);
  std::unique_ptr<CudaGraph>& first = job.streams.first_graph;
  if (first == nullptr) {
    first = std::make_unique<CudaGraph>(stream, nullptr);
    first->EndCapture(/*wanted=*/false);
  }
  auto graph = std::make_unique<CudaGraph>(stream, first.get());

  // No kernel runs, so the arena need only stay mapped, and PyTorch keeps its
  // cache during a capture. Its statistics then count the tensors just once.
  job.result.arena = std::exchange(job.arena, nullptr)->data();
  job.result.outcome = Captured::kDone;
  routing.begin();
  try {
    job.work(job.result.arena);
  } catch (const std::exception& error) {
    Fail(job, error);
  }
  routing.end();
  routing.release();
  if (job.has_overflowed) job.result.outcome = Captured::kOverflow;

  const bool is_done = job.result.outcome == Captured::kDone;
  if (graph->EndCapture(is_done)) {
    job.result.graph = std::move(graph);
  } else if (is_done) {
    Fail(job, std::runtime_error("a call is not allowed in a capture"));
  }
  OrderStreams(stream, drawing);
}

}  // namespace

GpuRun::GpuRun() {
  ++all_gpu_runs;
  ++own_gpu_runs;
}

GpuRun::~GpuRun() {
  --all_gpu_runs;
  --own_gpu_runs;
}

bool IsAnyThreadCapturing() { return is_capturing; }

Captured Capture(ReplayStreams& streams, size_t arena_bytes, Donation& donation,
                 c10::function_ref<void(std::byte* arena)> work) {
  static std::mutex one_at_a_time;
  const std::unique_lock lock(one_at_a_time, std::try_to_lock);
  if (!lock) return {Captured::kBusy};
  if (!streams.can_capture) {
    return {Captured::kFailed, "an op has kept memory from an earlier capture"};
  }

  const c10::Device gpu = streams.program.device();
  const int64_t limit = CallPython("gemops::memory_limit", gpu)[0].toInt();
  CaptureJob job = {streams, Arena::AllocateNew(streams, arena_bytes, limit),
                    arena_bytes, donation, work};
  if (job.arena == nullptr) return {Captured::kNoRoom};

  const c10::StreamGuard guard(streams.for_capture);
  CurrentStream(gpu);  // Opens it for gemops's own kernels.
  capture_job = &job;
  const auto forget = c10::make_scope_exit([] { capture_job = nullptr; });
  CallPython("gemops::record", gpu);
  return std::move(job.result);
}

// What backend/recording.py calls, or has PyTorch's allocator call.
#pragma GCC visibility push(default)
extern "C" {

// False if there is no memory for it.
bool GemopsAllocateWorkspace() try {
  AllocateBlasLtWorkspace();
  return true;
} catch (const c10::Error&) {
  return false;
}

// Call it with the GIL held. The arguments are those of Routing.
void GemopsCapture(void (*begin)(), void (*end)(), void (*release)()) {
  is_capturing = true;
  try {
    if (AwaitOtherThreads()) RunJob(*capture_job, {begin, end, release});
  } catch (const std::exception& error) {
    Fail(*capture_job, error);
  }
  is_capturing = false;
}

void* GemopsAllocateSegment(size_t bytes, int /*device*/, void* /*stream*/) {
  CaptureJob& job = *capture_job;
  if (std::byte* const donated = job.donation.Take(bytes)) {
    ++job.live_segments;
    return donated;
  }
  if (bytes > job.arena_bytes - job.result.used_bytes) {
    // Returning null would count as the GPU running out of memory.
    job.has_overflowed = true;
    throw std::length_error("gemops: the arena is full");
  }
  ++job.live_segments;
  const size_t offset = job.result.used_bytes;
  job.result.used_bytes += bytes;
  return job.result.arena + offset;
}

void GemopsFreeSegment(void* /*data*/, size_t /*bytes*/, int /*device*/,
                       void* /*stream*/) {
  if (capture_job != nullptr) --capture_job->live_segments;
}

// Has PyTorch forget the segments of a pool that has been released.
void GemopsEmptyPool(uint64_t first, uint64_t second) try {
  c10::getDeviceAllocator(c10::kCUDA)->emptyCache({first, second});
  if (capture_job->live_segments <= 0) return;
  capture_job->streams.can_capture = false;
  Fail(*capture_job, std::runtime_error("an op keeps memory for its stream"));
} catch (const c10::Error&) {
  // The program is routing memory to a pool of its own. PyTorch forgets them
  // when it next empties its cache.
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace gemops::adapter
