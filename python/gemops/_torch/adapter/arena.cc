#include "arena.h"

#include <c10/core/AllocatorConfig.h>
#include <c10/core/CachingDeviceAllocator.h>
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

// Shares of the memory that PyTorch's allocator can have. Arenas may always
// take the first, which a program that has a tenth to spare can afford. They
// may take the second while the program and its arenas stay below the third.
constexpr double kSafeShare = 1.0 / 12;
constexpr double kGreatestShare = 1.0 / 4;
constexpr double kCrowded = 0.8;

struct Account {
  std::atomic<int64_t> limit = 0;
  // How often PyTorch had emptied its cache for want of memory by then.
  std::atomic<int64_t> retries = 0;
  std::atomic<int64_t> held = 0;  // In arenas.
  std::atomic<int64_t> idle = 0;  // In arenas on loan, and not lent.
};
Account accounts[kMostGpus];

// Element 0 of each statistic is for all sizes of block.
c10::CachingDeviceAllocator::DeviceStats StatsOf(c10::Device gpu) {
  return c10::getDeviceAllocator(gpu.type())->getDeviceStats(gpu.index());
}

bool MayHold(c10::Device gpu, size_t bytes) {
  const Account& account = accounts[gpu.index()];
  const c10::CachingDeviceAllocator::DeviceStats stats = StatsOf(gpu);
  if (stats.num_alloc_retries > account.retries) return false;
  const double limit = account.limit;
  const double held = account.held + bytes;
  if (held <= kSafeShare * limit) return true;
  // A backward pass may need as much again.
  return held <= kGreatestShare * limit &&
         stats.allocated_bytes[0].current + 2.0 * bytes <= kCrowded * limit;
}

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

std::shared_ptr<Arena> Arena::AllocateNew(const ReplayStreams& streams,
                                          size_t bytes, int64_t limit) {
  if (limit == 0) return nullptr;
  const c10::Device gpu = streams.program.device();
  const c10::CachingDeviceAllocator::DeviceStats before = StatsOf(gpu);
  accounts[gpu.index()].limit = limit;
  accounts[gpu.index()].retries = before.num_alloc_retries;
  // PyTorch counts an arena twice while it is being recorded.
  if (before.reserved_bytes[0].current + 2.0 * bytes > kCrowded * limit) {
    return nullptr;
  }
  std::shared_ptr<Arena> arena = Allocate(streams, bytes);
  // With its caching turned off, PyTorch counts nothing.
  const bool is_cached =
      StatsOf(gpu).allocation[0].allocated > before.allocation[0].allocated;
  return is_cached ? arena : nullptr;
}

int64_t Arena::BytesHeld() {
  int64_t sum = 0;
  for (const Account& account : accounts) sum += account.held;
  return sum;
}

std::shared_ptr<Arena> Arena::Allocate(const ReplayStreams& streams,
                                       size_t bytes) try {
  const c10::Device gpu = streams.program.device();
  if (!MayHold(gpu, bytes)) return nullptr;
  const c10::StreamGuard guard(streams.for_arenas);
  return std::make_shared<Arena>(streams, AllocatorOf(gpu)->allocate(bytes),
                                 bytes);
} catch (const c10::OutOfMemoryError&) {
  return nullptr;
}

Arena::Arena(const ReplayStreams& streams, c10::DataPtr memory, size_t bytes)
    : streams_(streams), memory_(std::move(memory)), bytes_(bytes) {
  accounts[streams_.program.device_index()].held += bytes_;
}

Arena::~Arena() {
  accounts[streams_.program.device_index()].held -= bytes_;
  accounts[streams_.program.device_index()].idle -= idle_bytes_;
  // Before PyTorch frees a segment of its cache, it waits for the whole GPU.
  // For an expandable segment it waits only for the segment's own stream.
  using c10::CachingAllocator::AcceleratorAllocatorConfig;
  if (!AcceleratorAllocatorConfig::use_expandable_segments()) return;
  try {
    const c10::StreamGuard guard(streams_.program);
    if (gemops_stream_is_capturing(CurrentStream(guard.current_device()))) {
      return;
    }
    OrderStreams(streams_.program, streams_.for_arenas);
  } catch (const c10::Error&) {
    // The GPU has failed, which the program's next call reports.
  }
}

bool Arena::ReserveLoan(size_t bytes) {
  Account& account = accounts[device().index()];
  if (account.idle + (bytes_ - bytes) > kSafeShare * account.limit) {
    return false;
  }
  idle_bytes_ = bytes_ - bytes;
  account.idle += idle_bytes_;
  return true;
}

c10::Storage Arena::Lend(size_t offset, size_t bytes) {
  c10::DataPtr part(data() + offset,
                    new std::shared_ptr<Arena>(shared_from_this()), EndLoan,
                    memory_.device());
  return {c10::Storage::use_byte_size_t(), bytes, std::move(part),
          AllocatorOf(memory_.device()), /*resizable=*/true};
}

Arena* Arena::LenderOf(const c10::Storage& storage) {
  const auto* loan =
      storage.data_ptr().cast_context<std::shared_ptr<Arena>>(EndLoan);
  return loan != nullptr ? loan->get() : nullptr;
}

void OrderStreams(c10::Stream awaited, c10::Stream waiting) {
  c10::Event event(c10::kCUDA);
  event.record(awaited);
  event.block(waiting);
}

}  // namespace gemops::adapter
