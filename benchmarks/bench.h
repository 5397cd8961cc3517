#ifndef GEMOPS_BENCHMARKS_BENCH_H_
#define GEMOPS_BENCHMARKS_BENCH_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gemops/ops/tensor.h"

namespace gemops::benchmarks {

// A stream to time calls on, and the loops that find its memory's limit, which
// share nothing with the ops. For one thread, and never destroyed.
class Bench final : private Allocator {
 public:
  // With `cache_blocks`, a freed block is kept for the next request of its
  // size, so that after one call a graph captures kernels alone, as in PyTorch.
  absl::Status Open(Device device, bool cache_blocks);

  const Stream& stream() const { return stream_; }

  // Frees the cached blocks, and sets how many bytes the two loops read.
  absl::Status Reset(int64_t limit_bytes);
  void Sum() const;
  // On the CPU only.
  void Copy() const;

 private:
  absl::StatusOr<void*> Allocate(size_t bytes, void* native_stream) override;
  void Deallocate(void* data, size_t bytes, void* native_stream) override;

  Stream uncached_;
  Stream stream_;
  absl::flat_hash_map<size_t, std::vector<void*>> cache_;
  // Two rows of words: the source, and the copy's destination.
  Tensor words_;
};

}  // namespace gemops::benchmarks

#endif  // GEMOPS_BENCHMARKS_BENCH_H_
