#include "arena.h"

#include <c10/core/AllocatorConfig.h>
#include <c10/core/Event.h>
#include <c10/core/StreamGuard.h>

#include <limits>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "cuda_graph.h"
#include "registration.h"
#include "streams.h"

namespace gemops::adapter {
namespace {

constexpr size_t kMostGpus = std::numeric_limits<c10::DeviceIndex>::max() + 1;

void EndLoan(void* arena) {
  delete static_cast<std::shared_ptr<Arena>*>(arena);
}

}  // namespace

ReplayStreams& ReplayStreams::For(c10::Stream program) {
  static auto& all = *new std::unordered_map<c10::Stream, ReplayStreams*>;
  const std::lock_guard lock(StateMutex());
  ReplayStreams*& streams = all[program];
  if (streams == nullptr) {
    streams = new ReplayStreams{program, NewPrivateStream(program.device()),
                                NewPrivateStream(program.device())};
  }
  return *streams;
}

std::atomic<int64_t>& Arena::BytesHeld(c10::DeviceIndex gpu) {
  static std::atomic<int64_t> held[kMostGpus];
  return held[gpu];
}

std::atomic<int64_t>& Arena::Limit(c10::DeviceIndex gpu) {
  static std::atomic<int64_t> limits[kMostGpus];
  return limits[gpu];
}

std::shared_ptr<Arena> Arena::Allocate(const ReplayStreams& streams,
                                       size_t bytes) try {
  const c10::Device gpu = streams.program.device();
  const int64_t room = Limit(gpu.index()) - BytesHeld(gpu.index());
  if (std::cmp_greater(bytes, room)) return nullptr;
  const c10::StreamGuard guard(streams.for_arenas);
  return std::make_shared<Arena>(streams, AllocatorOf(gpu)->allocate(bytes),
                                 bytes);
} catch (const c10::OutOfMemoryError&) {
  return nullptr;
}

Arena::Arena(const ReplayStreams& streams, c10::DataPtr memory, size_t bytes)
    : streams_(streams), memory_(std::move(memory)), bytes_(bytes) {
  BytesHeld(streams_.program.device_index()) += bytes_;
}

Arena::~Arena() {
  BytesHeld(streams_.program.device_index()) -= bytes_;
  // Before PyTorch frees a segment of its cache, it waits for the whole GPU.
  // For an expandable segment it waits only for the segment's own stream.
  using c10::CachingAllocator::AcceleratorAllocatorConfig;
  if (!AcceleratorAllocatorConfig::use_expandable_segments()) return;
  try {
    const c10::StreamGuard guard(streams_.program);
    if (gemops_stream_is_capturing(CurrentStream(guard.current_device())))
      return;
    OrderStreams(streams_.program, streams_.for_arenas);
  } catch (const c10::Error&) {
    // The GPU has failed, which the program's next call reports.
  }
}

c10::Storage Arena::Lend(size_t offset, size_t bytes) {
  c10::DataPtr part(data() + offset,
                    new std::shared_ptr<Arena>(shared_from_this()), EndLoan,
                    memory_.device());
  return {c10::Storage::use_byte_size_t(), bytes, std::move(part),
          AllocatorOf(memory_.device()), /*resizable=*/true};
}

bool Arena::IsLent(const c10::Storage& storage) {
  return storage.data_ptr().get_deleter() == EndLoan;
}

void OrderStreams(c10::Stream awaited, c10::Stream waiting) {
  c10::Event event(c10::kCUDA);
  event.record(awaited);
  event.block(waiting);
}

}  // namespace gemops::adapter
