// Owns the CUDA graphs of the whole process, and bounds their number.

#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_CUDA_GRAPH_CACHE_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_CUDA_GRAPH_CACHE_H_

#include <ATen/core/Generator.h>
#include <c10/core/Event.h>
#include <c10/core/Stream.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "cuda_graph.h"
#include "recording.h"

namespace gemops::adapter {

// A CUDA graph, and the calls that it can serve. It holds no tensor. Only one
// thread may use it at a time.
class CachedGraph {
 public:
  // The cache drops it once `owner` has gone.
  CachedGraph(std::unique_ptr<CudaGraph> graph, Recording recording,
              std::vector<int64_t> key, const std::byte* arena,
              size_t arena_bytes, std::optional<c10::Device> draws_on,
              std::weak_ptr<void> owner);

  // Queues it on `stream`, which is the current one.
  void Launch(c10::Stream stream);

  // False if it draws from a state that torch.Generator.graphsafe_set_state has
  // replaced.
  bool HasTheCurrentGenerator() const;

  // Whether, in several launches in a row, its kernels have taken so long that
  // the host could keep up without it. It never waits, and is false for good
  // after one quicker launch.
  bool IsGpuBound();

  const Recording recording;
  // The addresses that it expects of its inputs, and of its arena.
  const std::vector<int64_t> key;
  const std::byte* const arena;
  const size_t arena_bytes;

 private:
  friend void EvictGraphs();

  enum class Timing { kWanted, kQueued, kOver };

  const std::unique_ptr<CudaGraph> graph_;
  const std::weak_ptr<void> owner_;
  // If it draws, a generator that shares the state which it was recorded with.
  std::optional<at::Generator> generator_;
  std::atomic<int64_t> last_use_;

  Timing timing_ = Timing::kWanted;
  int slow_launches_ = 0;
  c10::Event start_{c10::kCUDA, c10::EventFlag::BACKEND_DEFAULT};
  c10::Event end_{c10::kCUDA, c10::EventFlag::BACKEND_DEFAULT};
};

// Keeps a graph until it is evicted.
std::weak_ptr<CachedGraph> CacheGraph(std::shared_ptr<CachedGraph> graph);

// Destroys the graphs that have lost their owner, and if there are too many,
// those that have gone longest without a launch. Call it before a capture:
// destroying a graph would spoil one, and may free cuBLAS's workspace.
void EvictGraphs();

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_CUDA_GRAPH_CACHE_H_
