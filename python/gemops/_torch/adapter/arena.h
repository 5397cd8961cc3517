// The memory that a CUDA graph works in.
//
// A graph's kernels have fixed addresses, so graphs usually hold their memory
// for good. Ours hold none between replays. Each replay allocates one block,
// its arena, from PyTorch's allocator, which keeps its cache apart for each
// stream. Arenas belong to a private stream, so the same address comes back
// each time. And since an unused arena is only cache, PyTorch frees it by
// itself before it would run out of memory.

#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_ARENA_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_ARENA_H_

#include <c10/core/Allocator.h>
#include <c10/core/Storage.h>
#include <c10/core/Stream.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "cuda_graph.h"

namespace gemops::adapter {

// The private streams that serve the replays on one of the program's streams.
// Work on one stream is in order, so those replays can share their memory.
struct ReplayStreams {
  // Those for `program`, which last as long as the process.
  static ReplayStreams& For(c10::Stream program);

  const c10::Stream program;
  const c10::Stream for_arenas;
  const c10::Stream for_capture;
  // Cleared if an op has kept a pointer into an arena for that capture stream.
  std::atomic<bool> can_capture = true;
  // An empty graph, whose pools all later ones share.
  std::unique_ptr<CudaGraph> first_graph = nullptr;
};

class Arena : public std::enable_shared_from_this<Arena> {
 public:
  // For a graph that is yet to be recorded. `limit` is the bytes that PyTorch's
  // allocator can have on that GPU. Returns null unless its cache can grow by
  // the arena and stay well clear of that: near it, even a little more can make
  // PyTorch empty its cache in each step, or split a block that is needed
  // whole.
  static std::shared_ptr<Arena> AllocateNew(const ReplayStreams& streams,
                                            size_t bytes, int64_t limit);
  // For a replay. Returns null if there is no room, or if PyTorch has run short
  // of memory since the latest AllocateNew().
  static std::shared_ptr<Arena> Allocate(const ReplayStreams& streams,
                                         size_t bytes);
  Arena(const ReplayStreams& streams, c10::DataPtr memory, size_t bytes);
  ~Arena();

  // In all arenas, on all GPUs.
  static int64_t BytesHeld();

  std::byte* data() const { return static_cast<std::byte*>(memory_.get()); }
  size_t bytes() const { return bytes_; }
  c10::Device device() const { return memory_.device(); }

  // Whether the arena may stay allocated for the sake of so many of its bytes.
  // Call it once, before Lend().
  bool ReserveLoan(size_t bytes);
  // A storage for a part of the arena, which keeps all of it allocated.
  c10::Storage Lend(size_t offset, size_t bytes);
  // The arena that has lent it, or null.
  static Arena* LenderOf(const c10::Storage& storage);
  // How many of its storages are alive, once its replay has returned.
  int64_t loan_count() const { return weak_from_this().use_count(); }

 private:
  const ReplayStreams& streams_;
  const c10::DataPtr memory_;
  const size_t bytes_;
  size_t idle_bytes_ = 0;  // During a loan, those that are not lent.
};

// Makes the work that is queued on `waiting` from now on wait for all that has
// been queued on `awaited`.
void OrderStreams(c10::Stream awaited, c10::Stream waiting);

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_ARENA_H_
