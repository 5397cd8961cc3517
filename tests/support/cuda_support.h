// What the tests that call the CUDA runtime share.

#ifndef GEMOPS_TESTS_SUPPORT_CUDA_SUPPORT_H_
#define GEMOPS_TESTS_SUPPORT_CUDA_SUPPORT_H_

#include <cuda_runtime_api.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <thread>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gemops/device/allocator.h"
#include "gtest/gtest.h"

namespace gemops::test {

inline absl::Status ToStatus(cudaError_t error) {
  return error == cudaSuccess ? absl::OkStatus()
                              : absl::InternalError(cudaGetErrorString(error));
}

// cudaFree waits for the device, which keeps the stream's order.
class CudaMallocAllocator : public Allocator {
 public:
  absl::StatusOr<void*> Allocate(size_t bytes, void* native_stream) override {
    last_stream_ = native_stream;
    void* data = nullptr;
    if (cudaMalloc(&data, bytes) == cudaSuccess) return data;
    return absl::ResourceExhaustedError("cudaMalloc failed");
  }
  void Deallocate(void* data, size_t, void*) override {
    EXPECT_EQ(cudaFree(data), cudaSuccess);
  }

  void* last_stream() const { return last_stream_; }

 private:
  void* last_stream_ = nullptr;
};

// Holds back a stream's later work while it lives, or until it loses patience.
class Gate {
 public:
  explicit Gate(cudaStream_t stream) : stream_(stream) {
    EXPECT_EQ(cudaLaunchHostFunc(stream, Wait, this), cudaSuccess);
  }
  ~Gate() {
    open_ = true;
    EXPECT_EQ(cudaStreamSynchronize(stream_), cudaSuccess);
  }

  bool open() const { return open_; }

 private:
  static void Wait(void* gate) {
    std::atomic<bool>& open = static_cast<Gate*>(gate)->open_;
    for (int waited = 0; waited < 3000 && !open; ++waited) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    open = true;
  }

  cudaStream_t stream_;
  std::atomic<bool> open_ = false;
};

}  // namespace gemops::test

#endif  // GEMOPS_TESTS_SUPPORT_CUDA_SUPPORT_H_
