#ifndef GEMOPS_DEVICE_CUDA_LAUNCHER_H_
#define GEMOPS_DEVICE_CUDA_LAUNCHER_H_

#include <atomic>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "gemops/device/cuda/block.h"
#include "gemops/device/stream.h"
#include "gemops/device/stream_internals.h"
#include "gemops/device/vendor.h"

namespace gemops::cuda {

// The most static shared memory in a kernel that has dynamic shared memory too.
inline constexpr int kStaticSharedBytes = 1536;

struct Grid {
  int64_t blocks;
  int threads = kThreads;
  // How many consecutive blocks run together and see each other's shared
  // memory.
  int cluster = 1;
  // Each block's dynamic shared memory.
  int shared_bytes = 0;
};

// A kernel must opt in to clusters of more blocks than this. A MIG slice or a
// small GPU may not even fit this many.
inline constexpr int kPortableCluster = 8;

// A CUDA stream's queue, as the engines see it.
class Launcher : public Queue {
 public:
  static Launcher& Of(const Stream& stream) {
    return static_cast<Launcher&>(StreamInternals::queue(stream));
  }

  virtual int multiprocessors() const = 0;
  virtual int l2_cache_bytes() const = 0;
  // The most for Grid::shared_bytes. It leaves kStaticSharedBytes.
  virtual int most_shared_bytes() const = 0;

  // The most blocks in a cluster, which is a power of two: 1 if the GPU or its
  // code has no clusters. Up to kPortableCluster, each block may take a whole
  // multiprocessor; in a larger cluster, only half of one.
  virtual int largest_cluster() const = 0;

  // Lowers largest_cluster() to a power of two, so that a test can see how a
  // smaller GPU behaves. Call it before anything is queued.
  virtual void LimitClusters(int blocks) = 0;

  // Where a kernel stores 1 to report an integer divisor of zero.
  virtual int* zero_division() const = 0;

  // What a kernel passes to ReportBadIndex(): a flag that makes the next launch
  // or wait fail, or null after AssertOnBadIndex().
  virtual int* bad_index() const = 0;

  // From now on, a kernel that meets an index or a class out of range fails a
  // device-side assertion, as PyTorch's kernels do. That ends the CUDA context,
  // so no result can be read without an error, whoever waits for the stream.
  // Call it before anything is queued.
  virtual void AssertOnBadIndex() = 0;

  // Sets the release threshold of the stream's own memory pool: whenever the
  // stream is synchronized, unused memory beyond `bytes` goes back to the
  // driver. Until this is called, the pool keeps all that it has ever held.
  virtual absl::Status KeepAtMost(uint64_t bytes) = 0;

  // Queues a __global__ function that takes `*argument` and calls
  // AwaitPriorKernel().
  virtual absl::Status LaunchKernel(const void* kernel, Grid grid,
                                    const void* argument) = 0;
  absl::Status LaunchKernel(const void* kernel, int64_t blocks,
                            const void* argument) {
    return LaunchKernel(kernel, Grid{blocks}, argument);
  }

  // Whether the next kernel should go through its operands from their ends. The
  // L2 cache holds what the kernel before touched last, so each kernel goes the
  // other way than the one that wrote its input, and finds a part of that
  // there. Other libraries' kernels are taken to go from the start.
  //
  // `output` is null if the kernel only reads, and `bytes` is the size of its
  // largest operand. Ask only for a kernel whose results do not depend on the
  // answer.
  bool ChooseDescending(absl::Span<const void* const> inputs,
                        const void* output, int64_t bytes) {
    if (2 * bytes <= l2_cache_bytes()) return false;
    constexpr auto kRelaxed = std::memory_order_relaxed;
    bool descends = true;
    for (const void* input : inputs) {
      descends &= input == nullptr ||
                  (input != written_descending_.load(kRelaxed) &&
                   (!output || input != read_descending_.load(kRelaxed)));
    }
    written_descending_.store(descends ? output : nullptr, kRelaxed);
    read_descending_.store(descends && !output ? inputs[0] : nullptr, kRelaxed);
    return descends;
  }

  // Lets a library queue its own kernels, with the GPU current. `enqueue` takes
  // the cudaStream_t, and returns a cudaError_t.
  virtual absl::Status Lend(absl::FunctionRef<int(void*)> enqueue) = 0;

  // For kernels that are compiled at run time.

  // The GPU's own, such as 90.
  virtual int architecture() const = 0;
  virtual bool IsCapturing() const = 0;
  // A kernel of a cubin, which stays loaded for any stream. `cubin` may then be
  // freed.
  virtual absl::StatusOr<void*> Load(const void* cubin, const char* name) = 0;
  virtual absl::Status LaunchLoaded(void* kernel, Grid grid,
                                    const void* argument) = 0;

 private:
  // If the last large kernel descended: its output, or else its first input.
  std::atomic<const void*> written_descending_ = nullptr;
  std::atomic<const void*> read_descending_ = nullptr;
};

}  // namespace gemops::cuda

#endif  // GEMOPS_DEVICE_CUDA_LAUNCHER_H_
