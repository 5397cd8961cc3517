#include "cuda_graph_cache.h"

#include <ATen/Context.h>

#include <algorithm>
#include <functional>
#include <mutex>
#include <utility>

#include "registration.h"

namespace gemops::adapter {
namespace {

// The driver keeps memory for each node of a graph. A graph counts as at least
// kLeastCachedNodes, for what it takes besides.
constexpr size_t kMostCachedNodes = 1 << 16;
constexpr size_t kLeastCachedNodes = 32;

// The host takes some 10 microseconds to launch a kernel, and the rest of a
// step may keep it busy for several times as long. So a launch is slow if its
// average kernel takes longer than this. A graph with a large arena must gain
// more.
constexpr double kSlowKernelSeconds = 50e-6;
constexpr double kSlowKernelSecondsIfLarge = 30e-6;
constexpr size_t kLargeArenaBytes = size_t{512} << 20;
// The first launch also uploads the graph, and another process may share the
// GPU.
constexpr int kSlowLaunches = 3;

// A CUDA generator's offset is a multiple of this.
constexpr uint64_t kOffsetStep = 4;

std::atomic<int64_t> launch_clock = 0;

// To launch a graph that draws, PyTorch queues a write of the generator's
// offset, and then the graph. It takes no lock of its own.
std::mutex generator_mutex;

// Guarded by StateMutex(). Never destroyed, since CUDA may end first.
auto& cached_graphs = *new std::vector<std::shared_ptr<CachedGraph>>;

}  // namespace

CachedGraph::CachedGraph(std::unique_ptr<CudaGraph> graph, Recording recording,
                         std::vector<int64_t> key, const std::byte* arena,
                         size_t arena_bytes,
                         std::optional<c10::Device> draws_on,
                         std::weak_ptr<void> owner)
    : recording(std::move(recording)),
      key(std::move(key)),
      arena(arena),
      arena_bytes(arena_bytes),
      graph_(std::move(graph)),
      owner_(std::move(owner)),
      last_use_(++launch_clock) {
  if (!draws_on) return;
  generator_ =
      at::globalContext().defaultGenerator(*draws_on).graphsafe_get_state();
}

// PyTorch does not say whether two generators share a state, so this moves one
// and sees whether the other follows.
bool CachedGraph::HasTheCurrentGenerator() const {
  if (!generator_) return true;
  at::Generator current =
      at::globalContext().defaultGenerator(generator_->device());
  const std::scoped_lock lock(generator_mutex, current.mutex());
  const uint64_t offset = current.get_offset();
  if (generator_->get_offset() != offset) return false;
  current.set_offset(offset + kOffsetStep);
  const bool follows = generator_->get_offset() != offset;
  current.set_offset(offset);
  return follows;
}

void CachedGraph::Launch(c10::Stream stream) {
  last_use_ = ++launch_clock;
  std::unique_lock lock(generator_mutex, std::defer_lock);
  if (generator_) lock.lock();
  const bool is_timed = timing_ == Timing::kWanted;
  if (is_timed) start_.record(stream);
  graph_->Launch();
  if (!is_timed) return;
  end_.record(stream);
  timing_ = Timing::kQueued;
}

bool CachedGraph::IsGpuBound() {
  if (timing_ == Timing::kQueued && end_.query()) {
    const double bound = arena_bytes > kLargeArenaBytes
                             ? kSlowKernelSecondsIfLarge
                             : kSlowKernelSeconds;
    const bool was_slow =
        start_.elapsedTime(end_) / 1000 > bound * graph_->node_count();
    slow_launches_ += was_slow;
    timing_ = was_slow ? Timing::kWanted : Timing::kOver;
  }
  return slow_launches_ >= kSlowLaunches;
}

std::weak_ptr<CachedGraph> CacheGraph(std::shared_ptr<CachedGraph> graph) {
  const std::lock_guard lock(StateMutex());
  return cached_graphs.emplace_back(std::move(graph));
}

void EvictGraphs() {
  // These are destroyed once the mutex is free.
  std::vector<std::shared_ptr<CachedGraph>> all;
  const std::lock_guard lock(StateMutex());
  all.swap(cached_graphs);
  std::ranges::sort(all, std::greater(),
                    [](const auto& each) { return each->last_use_.load(); });
  size_t nodes = 0;
  for (const std::shared_ptr<CachedGraph>& each : all) {
    if (each->owner_.expired()) continue;
    nodes += std::max(each->graph_->node_count(), kLeastCachedNodes);
    if (nodes <= kMostCachedNodes) cached_graphs.push_back(each);
  }
}

}  // namespace gemops::adapter
