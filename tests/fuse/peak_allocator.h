#ifndef GEMOPS_TESTS_FUSE_PEAK_ALLOCATOR_H_
#define GEMOPS_TESTS_FUSE_PEAK_ALLOCATOR_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "tests/support/fakes.h"

namespace gemops::test {

// Also records the most bytes that it has lent at once.
class PeakAllocator : public TrackingAllocator {
 public:
  using TrackingAllocator::TrackingAllocator;

  absl::StatusOr<void*> Allocate(size_t bytes, void* native_stream) override {
    live_bytes_ += bytes;
    peak_bytes_ = std::max(peak_bytes_, live_bytes_);
    return TrackingAllocator::Allocate(bytes, native_stream);
  }

  void Deallocate(void* data, size_t bytes, void* native_stream) override {
    live_bytes_ -= bytes;
    TrackingAllocator::Deallocate(data, bytes, native_stream);
  }

  int64_t peak_bytes() const { return static_cast<int64_t>(peak_bytes_); }

 private:
  size_t live_bytes_ = 0;
  size_t peak_bytes_ = 0;
};

}  // namespace gemops::test

#endif  // GEMOPS_TESTS_FUSE_PEAK_ALLOCATOR_H_
