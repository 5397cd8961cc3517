// Allocators and executors of a caller's own.

#ifndef GEMOPS_TESTS_SUPPORT_FAKES_H_
#define GEMOPS_TESTS_SUPPORT_FAKES_H_

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gemops/device/allocator.h"
#include "gemops/device/executor.h"
#include "gtest/gtest.h"

namespace gemops::test {

// Lends another allocator's memory to one thread, and checks that each block
// comes back as it was given.
class TrackingAllocator : public Allocator {
 public:
  explicit TrackingAllocator(Allocator& source) : source_(source) {}
  ~TrackingAllocator() override { EXPECT_EQ(live_blocks(), 0) << "leaked"; }

  absl::StatusOr<void*> Allocate(size_t bytes, void* native_stream) override {
    EXPECT_GT(bytes, 0U);
    if (allocations_++ == failing_allocation_) {
      return absl::ResourceExhaustedError("out of test memory");
    }
    total_bytes_ += bytes;
    absl::StatusOr<void*> data = source_.Allocate(bytes, native_stream);
    if (data.ok()) blocks_[*data] = {bytes, native_stream};
    return data;
  }

  void Deallocate(void* data, size_t bytes, void* native_stream) override {
    EXPECT_EQ(blocks_[data], std::pair(bytes, native_stream));
    blocks_.erase(data);
    source_.Deallocate(data, bytes, native_stream);
  }

  // Refuses one request, after granting `granted` more.
  void FailAfter(int granted) { failing_allocation_ = allocations_ + granted; }

  size_t total_bytes() const { return total_bytes_; }
  int live_blocks() const { return static_cast<int>(blocks_.size()); }

 private:
  Allocator& source_;
  std::map<void*, std::pair<size_t, void*>> blocks_;
  int allocations_ = 0;
  int failing_allocation_ = -1;
  size_t total_bytes_ = 0;
};

// Gives each of `threads` new threads a share of the tasks, last share first.
class SplittingExecutor : public Executor {
 public:
  explicit SplittingExecutor(int threads, bool is_static = false)
      : threads_(threads), is_static_(is_static) {}

  void ParallelFor(int64_t tasks, RangeFunction run) override {
    used_ = true;
    const int64_t share = (tasks + threads_ - 1) / threads_;
    std::vector<std::jthread> workers;
    for (int64_t end = tasks; end > 0; end -= share) {
      workers.emplace_back(run, std::max<int64_t>(end - share, 0), end);
    }
  }

  int StaticThreadCount() const override { return is_static_ ? threads_ : 0; }

  bool used() const { return used_; }

 private:
  int threads_;
  bool is_static_;
  std::atomic<bool> used_ = false;
};

}  // namespace gemops::test

#endif  // GEMOPS_TESTS_SUPPORT_FAKES_H_
