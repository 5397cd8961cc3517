#include "benchmarks/bench.h"

#include <atomic>
#include <cstring>
#include <utility>

#include "absl/functional/function_ref.h"
#include "benchmarks/cpu_sum.h"
#include "gemops/benchmarks/cuda_sum.h"
#include "gemops/device/status_macros.h"
#include "gemops/shape/fill.h"

namespace gemops::benchmarks {
namespace {

// Splits the first row of `words` among the threads that the ops use.
void ForRanges(const Tensor& words,
               absl::FunctionRef<void(uint32_t* first, int64_t count)> loop) {
  // Enough to keep many threads even; few enough that each is a long stream.
  constexpr int64_t kTasks = 64;
  const int64_t task_words = words.sizes()[1] / kTasks;
  DefaultExecutor().ParallelFor(kTasks, [&](int64_t begin, int64_t end) {
    loop(static_cast<uint32_t*>(words.data()) + begin * task_words,
         (end - begin) * task_words);
  });
}

}  // namespace

absl::Status Bench::Open(Device device, bool cache_blocks) {
  GEMOPS_DECLARE_OR_RETURN(uncached, Stream::Create(device));
  stream_ = uncached_ = uncached;
  if (!cache_blocks) return absl::OkStatus();
  GEMOPS_DECLARE_OR_RETURN(
      cached, Stream::Create(device, {.native_stream = uncached.native_stream(),
                                      .allocator = this}));
  stream_ = cached;
  return absl::OkStatus();
}

absl::Status Bench::Reset(int64_t limit_bytes) {
  for (const auto& [bytes, blocks] : std::exchange(cache_, {})) {
    for (void* data : blocks) {
      uncached_.allocator().Deallocate(data, bytes, uncached_.native_stream());
    }
  }
  GEMOPS_DECLARE_OR_RETURN(
      words, Fill(uncached_, 0x5a5a5a5a, DType::kInt32, {2, limit_bytes / 4}));
  words_ = std::move(words);
  return uncached_.Synchronize();
}

void Bench::Sum() const {
#ifdef GEMOPS_TIMES_CUDA
  if (!stream_.device().is_cpu()) {
    LaunchSum(words_.data(), words_.sizes()[1] * 4, stream_.native_stream());
    return;
  }
#endif
  std::atomic<uint32_t> total = 0;
  ForRanges(words_, [&](const uint32_t* first, int64_t count) {
    total += SumWords(absl::MakeConstSpan(first, count));
  });
}

void Bench::Copy() const {
  ForRanges(words_, [&](uint32_t* first, int64_t count) {
    std::memcpy(first + words_.strides()[0], first, count * sizeof *first);
  });
}

absl::StatusOr<void*> Bench::Allocate(size_t bytes, void* native_stream) {
  std::vector<void*>& blocks = cache_[bytes];
  if (blocks.empty()) {
    return uncached_.allocator().Allocate(bytes, native_stream);
  }
  void* const data = blocks.back();
  blocks.pop_back();
  return data;
}

void Bench::Deallocate(void* data, size_t bytes, void* /*native_stream*/) {
  cache_[bytes].push_back(data);
}

}  // namespace gemops::benchmarks
